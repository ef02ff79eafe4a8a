import { setTimeout as sleep } from "node:timers/promises";
import { SECOND } from "../kernel/model/time.ts";
import { actionPath, type GatewayConnection } from "./connection.ts";
import { CountersignError, errorOf, unread } from "./refusal-error.ts";
import type { Action, WaitOptions } from "./types.ts";

/** Under the gateway's own limit, and under the 60 s at which proxies give up. */
const LONGEST_HOLD_SECONDS = 40;

function mayPass(error: unknown): boolean {
  if (!(error instanceof CountersignError)) return true;
  return error.code === null ? error.status >= 500 : error.retryable || error.code === "approval_pending";
}

/** Asks until the answer is final or the time is up. It rides out a restart of the gateway. */
async function poll<Answer>(
  deadline: number,
  signal: AbortSignal | undefined,
  ask: (init: RequestInit) => Promise<Answer>,
  isFinal: (answer: Answer) => boolean = () => true,
): Promise<Answer> {
  for (;;) {
    const seconds = Math.min(LONGEST_HOLD_SECONDS, Math.max(0, Math.ceil((deadline - Date.now()) / SECOND)));
    const pause = Date.now() + SECOND;
    try {
      const answer = await ask({ headers: { prefer: `wait=${seconds}` }, signal });
      if (isFinal(answer) || Date.now() >= deadline) return answer;
    } catch (error) {
      if (!mayPass(error) || signal?.aborted || Date.now() >= deadline) throw error;
    }
    // A hold can end early, as under a kill switch, and that must not become a busy loop.
    await sleep(Math.max(0, pause - Date.now()), null, { signal });
  }
}

export function fetchAction(connection: GatewayConnection, id: string, init: RequestInit): Promise<Action> {
  return connection.api<Action>("GET", actionPath(id), init).catch((error) => {
    throw error instanceof CountersignError ? unread(error, id) : error;
  });
}

export function pollAction(
  connection: GatewayConnection,
  id: string,
  { timeout = connection.timeout, signal }: WaitOptions,
): Promise<Action> {
  const read = (init: RequestInit): Promise<Action> => fetchAction(connection, id, init);
  return poll(Date.now() + timeout, signal, read, ({ status }) => status !== "pending");
}

export async function pollReply(
  connection: GatewayConnection,
  id: string,
  { timeout = connection.timeout, signal }: WaitOptions,
): Promise<Response> {
  const deadline = Date.now() + timeout;
  // Each request for a reply leaves a receipt, and reading the action leaves none.
  await pollAction(connection, id, { timeout, signal });
  return poll(deadline, signal, async (init) => {
    const reply = await connection.call("GET", `${actionPath(id)}/reply`, init);
    // The mark tells the upstream's own 502 from that of a proxy in front of the gateway.
    if (reply.headers.has("countersign-replayed")) return reply;
    const error = await errorOf(reply);
    const isOfAction = error.earlierAttempt !== null || (error.actionId !== null && error.status < 500);
    throw isOfAction ? error : unread(error, id);
  });
}
