import { MAX_INLINE_BYTES } from "./actions/held-payloads.ts";
import { requestToSend } from "./actions/held-request.ts";
import type { Call } from "./call.ts";
import { ask, type CallerContext } from "./context.ts";
import type { Credentials } from "./identify.ts";
import { isRefusal, type Refusal } from "./model/refusal.ts";
import { SECOND } from "./model/time.ts";
import type { CallSource } from "./pipeline.ts";
import { recordRefusal } from "./refusals.ts";

/** The Worker's clock and the shard's differ a little. */
const CLOCK_SKEW = SECOND;

/** True once the action is decided or killed. False if the time ran out, or the shard could not say. */
export function awaitDecision(
  context: CallerContext,
  shard: number,
  id: string,
  milliseconds: number,
): Promise<boolean | Refusal> {
  const wait = { id, caller: context.caller.id, request: context.id, milliseconds };
  return ask(context, shard, "awaitDecision", wait).catch(() => false);
}

/** A call whose connection is kept open while people decide. A large body is dropped, and read back from the action. */
export class HeldCall implements CallSource {
  pending: Refusal;
  readonly credentials: Credentials;
  readonly #context: CallerContext;
  readonly #call: Call & { actionId: string };
  readonly #isBodyDropped: boolean;

  constructor(context: CallerContext, call: Call, pending: Refusal, actionId: string) {
    this.pending = pending;
    this.credentials = context.credentials;
    this.#context = context;
    this.#isBodyDropped = call.request.body.byteLength > MAX_INLINE_BYTES;
    const body = this.#isBodyDropped ? new Uint8Array() : call.request.body;
    this.#call = { ...call, actionId, request: { ...call.request, body } };
  }

  async decided(): Promise<boolean> {
    const context = this.#context;
    const isDecided = await awaitDecision(
      context,
      context.caller.shard,
      this.#call.actionId,
      this.#call.wait,
    );
    if (isRefusal(isDecided))
      this.pending = {
        ...this.pending,
        detail: `${this.pending.detail} It was not held: ${isDecided.detail}`,
      };
    // Nothing runs for a client that has given up: it would never learn that it had.
    return isDecided === true && !context.signal.aborted;
  }

  async read(context: CallerContext): Promise<Call | Refusal> {
    // It is never held twice. A request for a reply spends what is left of its wait on the run.
    const left = context.requestedAt + this.#call.wait - context.clock.now();
    const call = { ...this.#call, wait: this.#call.collects ? Math.max(left, 0) : 0, wasHeld: true };
    const cancellation = call.mcp && {
      request: call.mcp.requestKey,
      since: context.requestedAt - CLOCK_SKEW,
    };
    if (cancellation && (await ask(context, context.caller.shard, "wasMcpCancelled", cancellation)))
      return this.pending;
    if (!this.#isBodyDropped) return call;
    const stored = await requestToSend(context, call.actionId);
    if (isRefusal(stored)) return recordRefusal(context, stored);
    return { ...call, request: { ...stored.request, passed: call.request.passed } };
  }
}

/** Null unless the call waits for people and has asked to be held. */
export function holdCall(context: CallerContext, call: Call, refusal: Refusal): HeldCall | null {
  const actionId =
    refusal.refused === "approval_pending" && call.wait > 0 && !call.wasHeld && refusal.actionId;
  return actionId ? new HeldCall(context, call, refusal, actionId) : null;
}
