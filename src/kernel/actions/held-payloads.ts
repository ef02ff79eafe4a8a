import type { UpstreamRequest } from "../model/action/action.ts";
import type { KeptKnowledge } from "../model/policy/knowledge.ts";
import type { Env } from "../runtime/env.ts";

/** A row holds 2 MB, and a shard's whole database 10 GB. */
export const MAX_INLINE_BYTES = 128 * 1024;

/** An action's request and canonical text, as a shard keeps them. Both large parts are null when they are in R2. */
export interface HeldPayload {
  request: Omit<UpstreamRequest, "body">;
  body: Uint8Array | null;
  actionText: string | null;
  /** For each subject: what its rules saw when the action opened. */
  knowledge?: KeptKnowledge[];
}

export function heldKeys(actionId: string): { body: string; action: string } {
  return { body: `held/${actionId}/body`, action: `held/${actionId}/action` };
}

/** What the keys of one shard's actions begin with. */
export function heldPrefix(shard: number): string {
  return `held/act_${shard}_`;
}

/** What the shard keeps. If that leaves the large parts out, `putHeldPayload` puts them in R2. */
export function payloadFor({ body, ...request }: UpstreamRequest, actionText: string): HeldPayload {
  const isSmall = body.byteLength + actionText.length <= MAX_INLINE_BYTES;
  return isSmall ? { request, body, actionText } : { request, body: null, actionText: null };
}

export async function putHeldPayload(
  env: Env,
  actionId: string,
  body: Uint8Array,
  actionText: string,
): Promise<void> {
  const keys = heldKeys(actionId);
  await Promise.all([env.BUCKET.put(keys.body, body), env.BUCKET.put(keys.action, actionText)]);
}

/** The size of a part that is in R2, so that memory can be reserved before it is read. */
export async function heldSize(env: Env, actionId: string, part: "body" | "action"): Promise<number> {
  return (await env.BUCKET.head(heldKeys(actionId)[part]))?.size ?? 0;
}

export async function heldBytes(env: Env, actionId: string, part: "body" | "action"): Promise<Uint8Array> {
  const key = heldKeys(actionId)[part];
  const object = await env.BUCKET.get(key);
  if (!object) throw new Error(`R2 has no ${key}.`);
  return object.bytes();
}

export async function heldRequest(
  env: Env,
  actionId: string,
  { request, body }: HeldPayload,
): Promise<UpstreamRequest> {
  return { ...request, body: body ?? (await heldBytes(env, actionId, "body")) };
}

/** How much of the large parts is in the shard. */
export function inlineBytes({ body, actionText }: HeldPayload): number {
  return (body?.byteLength ?? 0) + (actionText?.length ?? 0);
}
