import type { CallerContext } from "../context.ts";
import type { UpstreamRequest } from "../model/action/action.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { decodeUtf8 } from "../model/text.ts";
import { MemoryReservation } from "../runtime/memory.ts";
import type { StoredAction } from "../shard/actions.ts";
import { notSentAgain } from "../shard/retries.ts";
import { closedRefusal } from "../shard/wording.ts";
import { findAction } from "./find.ts";
import { type HeldPayload, heldBytes, heldRequest, heldSize } from "./held-payloads.ts";

interface Held {
  id: string;
  payload: HeldPayload;
}

/** An action's stored request, with memory reserved to read and parse it. */
async function readHeldRequest(
  { env, snapshot, memory }: CallerContext,
  { id, payload }: Held,
): Promise<UpstreamRequest | Refusal> {
  const busy = await memory.toRead(payload.body?.byteLength ?? (await heldSize(env, id, "body")));
  if (busy) return busy;
  const request = await heldRequest(env, id, payload);
  const labels = { type: request.bound["content-type"], encoding: request.bound["content-encoding"] };
  const limit = snapshot.policy.upstreams.get(request.upstream)?.settings.max_body ?? 1;
  return (await memory.toParse(request.body, labels, limit)) ?? request;
}

/** The same for the time that `work` takes, when a request reads several. */
export async function withHeldRequest<T>(
  context: CallerContext,
  held: Held,
  work: (request: UpstreamRequest) => Promise<T>,
): Promise<T | Refusal> {
  const memory = new MemoryReservation().belongTo(context.caller);
  try {
    const request = await readHeldRequest({ ...context, memory }, held);
    return isRefusal(request) ? request : await work(request);
  } finally {
    memory.release();
  }
}

/** One of the caller's actions with its request, in order to send that. */
export async function requestToSend(
  context: CallerContext,
  id: string,
): Promise<{ action: StoredAction; request: UpstreamRequest } | Refusal> {
  const found = await findAction(context, id);
  if (isRefusal(found)) return found;
  const { action, payload, outcome } = found;
  if (!payload && outcome) return notSentAgain(outcome, id, "Its request and its reply have been erased.");
  if (!payload)
    return action.status === "approved"
      ? refuse("token_void", "The action's request has been erased.")
      : closedRefusal(action);
  const request = await readHeldRequest(context, { id, payload });
  return isRefusal(request) ? request : { action, request };
}

/** An action's canonical text. It reserves the memory to show it and the action's body. */
export async function heldActionText(
  { env, memory }: Pick<CallerContext, "env" | "memory">,
  { id, payload }: Held,
): Promise<string | Refusal> {
  if (payload.actionText !== null) return payload.actionText;
  const [actionSize, bodySize] = await Promise.all([heldSize(env, id, "action"), heldSize(env, id, "body")]);
  const busy = await memory.toRead(actionSize + bodySize);
  if (busy) return busy;
  const bytes = await heldBytes(env, id, "action");
  return (await memory.toShow(bytes, bodySize)) ?? decodeUtf8(bytes);
}
