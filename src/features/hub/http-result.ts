import { Buffer } from "node:buffer";
import type { CallerContext } from "../../kernel/context.ts";
import { parseJson } from "../../kernel/model/json/parse.ts";
import { isJsonObject, type JsonObject } from "../../kernel/model/json/value.ts";
import { isWrite } from "../../kernel/model/kill.ts";
import type { ExecutionStatus } from "../../kernel/model/ledger/receipt.ts";
import type { Upstream } from "../../kernel/model/policy/upstream.ts";
import { isRefusal } from "../../kernel/model/refusal.ts";
import { dialectOf, slackOutcome } from "../../kernel/protocols/http/dialect.ts";
import { MAX_KEPT_REPLY } from "../../kernel/upstream/kept-reply.ts";
import { decodeReply } from "../../kernel/upstream/reply-body.ts";

const text = (words: string): JsonObject => ({ type: "text", text: words });

const LEADS: Partial<Record<ExecutionStatus, string>> = {
  failed: "FAILED: The call was sent.",
  unknown: "OUTCOME UNKNOWN: The call may have run: check before repeating it.",
};

/** The whole body, or why it is not shown. An event stream may never end, so it gets the upstream's time and no more. */
async function readWhole(
  { clock }: CallerContext,
  upstream: Upstream,
  reply: Response,
): Promise<Uint8Array | "large" | "cut"> {
  const parts: Uint8Array[] = [];
  let size = 0;
  const reading = new AbortController();
  const stopTimer = clock.after(upstream.settings.timeout, () => reading.abort());
  const collector = new WritableStream<Uint8Array>({
    write(chunk) {
      size += chunk.byteLength;
      if (size > MAX_KEPT_REPLY) throw new RangeError("Too large.");
      parts.push(chunk);
    },
  });
  try {
    await reply.body?.pipeTo(collector, { signal: reading.signal });
  } catch {
    return size > MAX_KEPT_REPLY ? "large" : "cut";
  } finally {
    stopTimer();
  }
  const bytes = size === 0 ? new Uint8Array() : decodeReply(Buffer.concat(parts), reply.headers);
  return bytes && bytes.byteLength <= MAX_KEPT_REPLY ? bytes : "large";
}

function textOf(bytes: Uint8Array, type: string): string | null {
  if (/^(image\/(?!svg)|audio\/|video\/|application\/(pdf|zip))/i.test(type)) return null;
  try {
    const charset = /;\s*charset="?([\w-]+)/i.exec(type)?.[1] ?? "utf-8";
    return new TextDecoder(charset, { fatal: true, ignoreBOM: false }).decode(bytes);
  } catch {
    return null;
  }
}

function binaryBlock(bytes: Uint8Array, type: string, { name }: Upstream): JsonObject {
  const mimeType = type.replace(/\s*;.*/s, "") || "application/octet-stream";
  const data = Buffer.from(bytes).toString("base64");
  return /^image\/(png|jpeg|gif|webp)$/.test(mimeType)
    ? { type: "image", mimeType, data }
    : { type: "resource", resource: { uri: `countersign://${name}/reply`, mimeType, blob: data } };
}

/** An HTTP reply as a tool's result. `type` is its operation's. It says of the call what the receipt does. */
export async function httpResult(
  context: CallerContext,
  upstream: Upstream,
  type: string,
  reply: Response,
): Promise<JsonObject> {
  const { status, headers } = reply;
  const contentType = headers.get("content-type") ?? "";
  const body = await readWhole(context, upstream, reply);
  const bytes = typeof body === "string" ? null : body;
  const words = bytes && textOf(bytes, contentType);
  const parsed = words ? parseJson(words, "The reply") : null;
  const json = parsed && !isRefusal(parsed) ? parsed.value : null;

  const isRejected = status >= 400 && (status < 500 || !isWrite(type));
  const byStatus = isRejected ? "failed" : status >= 500 || body === "cut" ? "unknown" : "succeeded";
  const outcome = (status < 300 && dialectOf(upstream) === "slack" && slackOutcome(json, "")) || byStatus;
  const notes = [
    LEADS[outcome],
    `"${upstream.name}" answered HTTP ${status}.`,
    body === "large" && `Its reply is over ${MAX_KEPT_REPLY / 1024 / 1024} MiB, and is not shown.`,
    body === "cut" && "Its reply was cut short.",
    ...["Location", "Link", "Retry-After"].map(
      (name) => headers.has(name) && `${name}: ${headers.get(name)}`,
    ),
  ].filter(Boolean);
  const shown = bytes?.byteLength
    ? [words === null ? binaryBlock(bytes, contentType, upstream) : text(words)]
    : [];
  const note = notes.length > 1 || shown.length === 0 ? [text(notes.join(" "))] : [];
  return {
    content: outcome === "succeeded" ? [...shown, ...note] : [...note, ...shown],
    ...(outcome === "succeeded" ? isJsonObject(json) && { structuredContent: json } : { isError: true }),
    _meta: { "countersign/status": status },
  };
}
