import type { UpstreamRequest } from "../core/action/action.ts";
import type { Refusal } from "../core/refusal.ts";
import { BodyRoom } from "../protocols/http/body-room.ts";
import { type HeldPayload, heldBodySize, heldRequest } from "../state/held-payloads.ts";
import type { Visit } from "./visit.ts";

/** Gives an action's stored request to `work`, once the isolate has room to read and parse it. */
export async function withHeldRequest<T>(
  { env, directory }: Visit,
  { id, payload }: { id: string; payload: HeldPayload },
  work: (request: UpstreamRequest) => Promise<T>,
): Promise<T | Refusal> {
  const room = new BodyRoom();
  try {
    const busy = await room.toRead(await heldBodySize(env, id, payload));
    if (busy) return busy;
    const request = await heldRequest(env, id, payload);
    const labels = { type: request.bound["content-type"], encoding: request.bound["content-encoding"] };
    const limit = directory.policy.upstreams.get(request.upstream)?.settings.max_body ?? 1;
    return (await room.toParse(request.body, labels, limit)) ?? (await work(request));
  } finally {
    room.release();
  }
}
