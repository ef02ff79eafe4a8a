import type { CallerContext } from "../context.ts";
import type { UpstreamRequest } from "../model/action/action.ts";
import type { Refusal } from "../model/refusal.ts";
import { decodeUtf8 } from "../model/text.ts";
import { MemoryReservation } from "../runtime/memory.ts";
import { type HeldPayload, heldBytes, heldRequest, heldSize } from "./held-payloads.ts";

interface Held {
  id: string;
  payload: HeldPayload;
}

/** Gives an action's stored request to `work`, once the isolate has room to read and parse it. */
export async function withHeldRequest<T>(
  { env, snapshot }: CallerContext,
  { id, payload }: Held,
  work: (request: UpstreamRequest) => Promise<T>,
): Promise<T | Refusal> {
  const memory = new MemoryReservation();
  try {
    const busy = await memory.toRead(payload.body?.byteLength ?? (await heldSize(env, id, "body")));
    if (busy) return busy;
    const request = await heldRequest(env, id, payload);
    const labels = { type: request.bound["content-type"], encoding: request.bound["content-encoding"] };
    const limit = snapshot.policy.upstreams.get(request.upstream)?.settings.max_body ?? 1;
    return (await memory.toParse(request.body, labels, limit)) ?? (await work(request));
  } finally {
    memory.release();
  }
}

/** An action's canonical text. Until `room` is released, the isolate has room to show it and the action's body. */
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
