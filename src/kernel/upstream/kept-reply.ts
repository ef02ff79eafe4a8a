import { createCipheriv, createDecipheriv, createHmac, randomBytes } from "node:crypto";
import type { CallerContext } from "../context.ts";
import type { Replay } from "../shard/admission.ts";
import { replyKey } from "../shard/replies.ts";
import { decodeReply } from "./reply-body.ts";

export const MAX_KEPT_REPLY = 1024 * 1024;
export const REPLAYED_HEADER = "Countersign-Replayed";
const [IV_BYTES, TAG_BYTES] = [12, 16];

/** They describe the first delivery, or a connection that may be gone. */
const NOT_KEPT =
  /^(date|content-(length|encoding|digest|md5)|repr-digest|digest|mcp-session-id|x-accel-buffering|countersign-.*)$/;

/** A reply as its agent got it, decompressed. */
export interface KeptReply {
  status: number;
  headers: [string, string][];
  body: Uint8Array;
  /** Whose memory it was added to, and when. */
  first?: { owner: string; at: number };
}

/** Null if it is too large once decompressed. A retry may accept other encodings than the first attempt did. */
export function keptReply(status: number, headers: Headers, sent: Uint8Array): KeptReply | null {
  const body = sent.byteLength <= MAX_KEPT_REPLY ? decodeReply(sent, headers) : null;
  if (!body || body.byteLength > MAX_KEPT_REPLY) return null;
  return { status, headers: [...headers].filter(([name]) => !NOT_KEPT.test(name)), body };
}

/** Each reply has a key of its own, which also binds it to its agent and its receipt. */
function keyOf(secret: string, agent: string, receiptId: string): Buffer {
  return createHmac("sha256", secret)
    .update(JSON.stringify(["reply", agent, receiptId]))
    .digest();
}

export function sealReply(
  { keyring, caller }: CallerContext,
  receiptId: string,
  { body, ...head }: KeptReply,
): Uint8Array {
  const iv = randomBytes(IV_BYTES);
  const cipher = createCipheriv("aes-256-gcm", keyOf(keyring().macKey, caller.id, receiptId), iv);
  const parts = [
    cipher.update(Buffer.from(`${JSON.stringify(head)}\n`)),
    cipher.update(body),
    cipher.final(),
  ];
  // Its own buffer: a view into a shared pool would carry the whole pool into a Durable Object call.
  return new Uint8Array(Buffer.concat([iv, cipher.getAuthTag(), ...parts]));
}

function decrypted(key: Buffer, sealed: Uint8Array): Buffer | null {
  try {
    const decipher = createDecipheriv("aes-256-gcm", key, sealed.subarray(0, IV_BYTES));
    decipher.setAuthTag(sealed.subarray(IV_BYTES, IV_BYTES + TAG_BYTES));
    return Buffer.concat([decipher.update(sealed.subarray(IV_BYTES + TAG_BYTES)), decipher.final()]);
  } catch {
    return null;
  }
}

/** Null if it is gone from R2, or the MAC key that it was sealed under has been deleted. */
export async function openReply(
  { keyring, caller, env }: CallerContext,
  replay: Replay,
): Promise<KeptReply | null> {
  const id = replay.receiptId.replace(/_late$/, "");
  const sealed = replay.sealed ?? (await (await env.BUCKET.get(replyKey(id)))?.bytes());
  const plain =
    sealed &&
    keyring()
      .macKeys.map((secret) => decrypted(keyOf(secret, caller.id, id), sealed))
      .find(Boolean);
  if (!plain) return null;
  const end = plain.indexOf("\n");
  return { ...JSON.parse(plain.subarray(0, end).toString()), body: plain.subarray(end + 1) };
}

export function replayedResponse({ status, headers, body }: KeptReply, receiptId: string): Response {
  const marks = [
    [REPLAYED_HEADER, "true"],
    ["Countersign-Receipt", receiptId],
  ];
  return new Response(body.byteLength > 0 ? body : null, { status, headers: [...headers, ...marks] });
}
