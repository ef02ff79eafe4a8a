import type { Call } from "./call.ts";
import type { CallerContext } from "./context.ts";
import { isJsonObject } from "./model/json/value.ts";
import type { CallSpan } from "./model/ledger/notes.ts";

/** A later version may go on after the flags. */
const TRACEPARENT =
  /^(?!ff)[\da-f]{2}-(?!0{32})[\da-f]{32}-(?!0{16})[\da-f]{16}-[\da-f]{2}(?:$|(?<!^00.*)(?=-))/;

/** A call that the gateway makes on approval joins the trace of the request that asked for it. */
export function spanOf(context: CallerContext, call?: Call): CallSpan | undefined {
  if (!context.features.some(({ tracesCalls }) => tracesCalls?.(context.snapshot.policy))) return undefined;
  const meta = call?.mcp?.meta;
  const parent = [
    isJsonObject(meta) && meta.traceparent,
    context.traceparent,
    call?.request.passed.traceparent,
  ]
    .map((given) => (typeof given === "string" ? TRACEPARENT.exec(given)?.[0] : undefined))
    .find(Boolean);
  // The wait for people is not the gate's time.
  return { parent, arrivedAt: call?.wasHeld ? context.clock.now() : context.requestedAt };
}
