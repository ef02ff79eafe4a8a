import type { UpstreamRequest } from "../core/action/action.ts";
import type { Env } from "./env.ts";

/** A row holds 2 MB, and a shard's whole database 10 GB. */
const MAX_INLINE_BYTES = 128 * 1024;

/** An action's request and canonical text, as a shard keeps them. Both large parts are null when they are in R2. */
export interface HeldPayload {
  request: Omit<UpstreamRequest, "body">;
  body: Uint8Array | null;
  actionText: string | null;
}

export function heldKeys(actionId: string): { body: string; action: string } {
  return { body: `held/${actionId}/body`, action: `held/${actionId}/action` };
}

/** What the keys of one shard's actions begin with. */
export function heldPrefix(shard: number): string {
  return `held/act_${shard}_`;
}

export async function holdPayload(
  env: Env,
  actionId: string,
  { body, ...request }: UpstreamRequest,
  actionText: string,
): Promise<HeldPayload> {
  if (body.byteLength + actionText.length <= MAX_INLINE_BYTES) return { request, body, actionText };
  const keys = heldKeys(actionId);
  await Promise.all([env.BUCKET.put(keys.body, body), env.BUCKET.put(keys.action, actionText)]);
  return { request, body: null, actionText: null };
}

async function stored(env: Env, key: string): Promise<R2ObjectBody> {
  const object = await env.BUCKET.get(key);
  if (!object) throw new Error(`R2 has no ${key}.`);
  return object;
}

export async function heldBodySize(env: Env, actionId: string, { body }: HeldPayload): Promise<number> {
  return body?.byteLength ?? (await env.BUCKET.head(heldKeys(actionId).body))?.size ?? 0;
}

export async function heldRequest(
  env: Env,
  actionId: string,
  { request, body }: HeldPayload,
): Promise<UpstreamRequest> {
  return { ...request, body: body ?? (await (await stored(env, heldKeys(actionId).body)).bytes()) };
}

export async function heldActionText(
  env: Env,
  actionId: string,
  { actionText }: HeldPayload,
): Promise<string> {
  return actionText ?? (await stored(env, heldKeys(actionId).action)).text();
}
