import type { UpstreamRequest } from "../core/action/action.ts";
import type { Refusal } from "../core/refusal.ts";
import { decodeUtf8 } from "../core/text.ts";
import { BodyRoom } from "../protocols/http/body-room.ts";
import { type HeldPayload, heldBytes, heldRequest, heldSize } from "../state/held-payloads.ts";
import type { Visit } from "./visit.ts";

interface Held {
  id: string;
  payload: HeldPayload;
}

/** Gives an action's stored request to `work`, once the isolate has room to read and parse it. */
export async function withHeldRequest<T>(
  { env, directory }: Visit,
  { id, payload }: Held,
  work: (request: UpstreamRequest) => Promise<T>,
): Promise<T | Refusal> {
  const room = new BodyRoom();
  try {
    const busy = await room.toRead(payload.body?.byteLength ?? (await heldSize(env, id, "body")));
    if (busy) return busy;
    const request = await heldRequest(env, id, payload);
    const labels = { type: request.bound["content-type"], encoding: request.bound["content-encoding"] };
    const limit = directory.policy.upstreams.get(request.upstream)?.settings.max_body ?? 1;
    return (await room.toParse(request.body, labels, limit)) ?? (await work(request));
  } finally {
    room.release();
  }
}

/** An action's canonical text. Until `room` is released, the isolate has room to show it and the action's body. */
export async function heldActionText(
  { env, room }: Pick<Visit, "env" | "room">,
  { id, payload }: Held,
): Promise<string | Refusal> {
  if (payload.actionText !== null) return payload.actionText;
  const [actionSize, bodySize] = await Promise.all([heldSize(env, id, "action"), heldSize(env, id, "body")]);
  const busy = await room.toRead(actionSize + bodySize);
  if (busy) return busy;
  const bytes = await heldBytes(env, id, "action");
  return (await room.toShow(bytes, bodySize)) ?? decodeUtf8(bytes);
}
