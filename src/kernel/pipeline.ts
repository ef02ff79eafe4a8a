import { admitCall } from "./admit.ts";
import type { Call } from "./call.ts";
import { type CallerContext, type RequestContext, withSnapshot } from "./context.ts";
import { decideCall } from "./decide.ts";
import { describeCall } from "./describe.ts";
import { dispatchCall } from "./dispatch.ts";
import { HeldCall, holdCall } from "./hold.ts";
import { type Credentials, identify } from "./identify.ts";
import { isRefusal, type Refusal } from "./model/refusal.ts";
import { settleCall } from "./settle.ts";
/** Where a call comes from: a proxied request, a stored action, or a call that has waited for people. */
export interface CallSource {
  credentials: Credentials;
  /** A response or a refusal ends the request here. It runs again after a stale snapshot. */
  read(context: CallerContext): Promise<Call | Response | Refusal>;
  /** Lets go of the request's body before a wait. */
  release?(): void;
}

/**
 * The life of every call. Each stage gives the next what it needs, or a refusal that has its receipt.
 * Only a stale snapshot starts it over, and nothing has been spent by then.
 */
function passCall(request: RequestContext, source: CallSource): Promise<Response | Refusal | HeldCall> {
  return withSnapshot(request, source.credentials, async (snapshot) => {
    const context = identify(request, source.credentials, snapshot);
    if (isRefusal(context)) return context;

    const call = await source.read(context);
    if (call instanceof Response || isRefusal(call)) return call;
    const described = await describeCall(context, call);
    if (isRefusal(described)) return described;

    const decided = await decideCall(context, described);
    if (isRefusal(decided)) return decided;

    const admitted = await admitCall(context, decided);
    if (admitted instanceof Response) return admitted;
    if (isRefusal(admitted)) return holdCall(context, call, admitted) ?? admitted;

    const { reply, ending } = await dispatchCall(context, admitted);

    await settleCall(context, admitted, ending);
    return reply;
  });
}

/**
 * Gives the upstream's reply, or a refusal. A call that asked to wait for people passes once more when they
 * have decided. Run it under `waitUntil`, so that a client who leaves cannot cut it off before its receipt.
 */
export async function runCall(request: RequestContext, source: CallSource): Promise<Response | Refusal> {
  const outcome = await passCall(request, source);
  if (!(outcome instanceof HeldCall)) return outcome;
  source.release?.();
  request.memory.release();
  return (await outcome.decided()) ? runCall(request, outcome) : outcome.pending;
}
