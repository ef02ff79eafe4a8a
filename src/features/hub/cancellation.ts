import { ask, type CallerContext, type RequestContext } from "../../kernel/context.ts";
import { SECOND } from "../../kernel/model/time.ts";
import { sleep } from "../../kernel/runtime/clock.ts";
import { logFault } from "../../kernel/runtime/log.ts";

/** Most calls have ended by then, and so never ask. */
const WATCH_AFTER = 250;
const LONG_POLL = 10 * SECOND;
/** The Worker's clock and the shard's differ a little. */
const CLOCK_SKEW = SECOND;

/**
 * Learns that a client has cancelled its call. A stateless client hangs up. One with a session sends a
 * notification, which may reach another isolate and does not say which server has the call.
 */
export class Cancellation {
  /** Fires when the client has cancelled or gone. */
  readonly signal: AbortSignal;
  onCancel: (() => Promise<unknown>) | undefined;
  readonly #request: RequestContext;
  readonly #cancelled = new AbortController();
  #state: "idle" | "watching" | "over" = "idle";

  constructor(request: RequestContext) {
    this.#request = request;
    this.signal = AbortSignal.any([request.signal, this.#cancelled.signal]);
  }

  watch(context: CallerContext, stateless: boolean, request: string): void {
    if (this.#state !== "idle") return;
    this.#state = "watching";
    if (stateless) this.#request.signal.addEventListener("abort", () => this.#cancel());
    else void this.#poll(context, request);
  }

  stop(): void {
    this.#state = "over";
  }

  async #poll(context: CallerContext, request: string): Promise<void> {
    const wait = { request, since: context.requestedAt - CLOCK_SKEW, milliseconds: LONG_POLL };
    await sleep(context.clock, WATCH_AFTER);
    while (this.#state === "watching") {
      const asked = ask(context, context.caller.shard, "awaitHubCancellation", wait);
      if (await asked.catch(() => sleep(context.clock, SECOND))) this.#cancel();
    }
  }

  #cancel(): void {
    if (this.#state !== "watching") return;
    this.stop();
    this.#cancelled.abort();
    if (this.onCancel)
      this.#request.waitUntil(this.onCancel().catch((error) => logFault("hub.cancel", error)));
  }
}
