import { type CallerContext, faultRefusal } from "../../context.ts";
import { isJsonObject, type JsonObject } from "../../model/json/value.ts";
import { MAX_REPLY_MESSAGE, SESSION_HEADER } from "../../model/mcp.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";
import { maskEchoes } from "../../upstream/reply-body.ts";
import { shownTools } from "./listing.ts";
import { withoutTasks } from "./meta.ts";
import { isEventStream } from "./replies.ts";
import type { McpUpstream } from "./request.ts";
import { type Editor, editedText, eventRewriter } from "./rewrite.ts";
import { seal } from "./seal.ts";

export interface Relaying {
  context: CallerContext;
  upstream: McpUpstream;
  /** Those that the reply may still hold. */
  secrets?: string[];
  /** Set for an admitted call, which may have run whatever becomes of its reply. */
  receiptId?: string;
  editResult?(result: JsonObject): JsonObject;
  /** Called when an event stream has ended, or any other reply has been read. */
  onEnd?(): void;
}

/** Goes by a result's shape and not by the request, since a server can put any answer on any stream. */
function editorOf({ context, upstream, editResult }: Relaying): Editor {
  return async (message) => {
    if (!isJsonObject(message.result)) return null;
    let result = editResult?.(message.result) ?? message.result;
    if (Array.isArray(result.tools))
      result = { ...result, tools: await shownTools(context, upstream, result.tools) };
    if (isJsonObject(result.capabilities))
      result = { ...result, capabilities: withoutTasks(result.capabilities) };
    // A shared cache would serve it to agents whose rules differ.
    if (result.cacheScope === "public") result = { ...result, cacheScope: "private" };
    return result === message.result ? null : { ...message, result };
  };
}

function withoutSecrets(text: string, secrets: string[] = []): Uint8Array {
  const bytes = new TextEncoder().encode(text);
  return maskEchoes(bytes, secrets) ?? bytes;
}

export function departure(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) =>
    signal.aborted ? resolve() : signal.addEventListener("abort", () => resolve()),
  );
}

/** Reads to the source's end even when the client has left: whoever opened the source decides when it ends. */
async function pumpEvents(
  source: ReadableStream<Uint8Array>,
  sink: WritableStream<Uint8Array>,
  relaying: Relaying,
): Promise<void> {
  const { signal } = relaying.context;
  const client = sink.getWriter();
  const rewrite = eventRewriter(editorOf(relaying));
  // A write to a client that has gone may never settle.
  let endWrite = (): void => {};
  void departure(signal).then(() => endWrite());
  try {
    for await (const chunk of source) {
      const text = await rewrite(chunk);
      if (text === "" || signal.aborted) continue;
      await new Promise<void>((resolve) => {
        endWrite = resolve;
        client.write(withoutSecrets(text, relaying.secrets)).then(resolve, () => resolve());
      });
    }
    client.close().catch(() => {});
  } catch (error) {
    client.abort(error).catch(() => {});
  }
}

/** Null when it is cut short or too large. */
async function wholeText({ body }: Response): Promise<string | null> {
  let text = "";
  try {
    for await (const part of body?.pipeThrough(new TextDecoderStream()) ?? []) {
      text += part;
      if (text.length > MAX_REPLY_MESSAGE) return null;
    }
  } catch {
    return null;
  }
  return text;
}

/** A 401 would start the client's own sign-in at the upstream, and a redirect would lead it around the gateway. */
function rebuff({ status }: Response, { upstream, receiptId }: Relaying): Refusal | null {
  const refused = (what: string): Refusal =>
    refuse("unavailable", `The MCP server "${upstream.name}" ${what}`, { status: 502, receiptId });
  if (status === 401) return refused("does not accept the gateway's credential. An admin must renew it.");
  return status >= 300 && status < 400
    ? refused("answers with a redirect. An admin must correct its url.")
    : null;
}

function unreadable({ upstream, receiptId }: Relaying): Refusal {
  const detail = `The answer of "${upstream.name}" was cut short, compressed, over ${MAX_REPLY_MESSAGE} characters or not JSON-RPC.`;
  return receiptId
    ? refuse("outcome_unknown", `${detail} The call may have run: check before repeating it.`, { receiptId })
    : refuse("unavailable", detail, { status: 502 });
}

async function wholeBody(reply: Response, relaying: Relaying): Promise<Uint8Array | Refusal> {
  const text = await wholeText(reply);
  if (text === null) return unreadable(relaying);
  // An error goes back as it came: clients find a server's revision by it.
  const isExempt = !reply.ok || (!relaying.receiptId && (text === "" || reply.status === 202));
  const edited = (await editedText(text, editorOf(relaying))) ?? (isExempt ? text : null);
  return edited === null ? unreadable(relaying) : withoutSecrets(edited, relaying.secrets);
}

/** An upstream's reply as its client gets it. It never throws. */
export async function relayReply(reply: Response, relaying: Relaying): Promise<Response | Refusal> {
  const { context, upstream, onEnd } = relaying;
  const headers = new Headers(reply.headers);
  const session = headers.get(SESSION_HEADER);
  if (session) headers.set(SESSION_HEADER, seal(context, upstream, "session", session));
  for (const name of ["content-length", "content-digest", "etag"]) headers.delete(name);
  const isCompressed = (headers.get("content-encoding") ?? "identity") !== "identity";
  const refusal = rebuff(reply, relaying) ?? (isCompressed ? unreadable(relaying) : null);
  if (!refusal && reply.body && isEventStream(reply)) {
    const { readable, writable } = new IdentityTransformStream();
    void pumpEvents(reply.body, writable, relaying).then(onEnd);
    headers.set("X-Accel-Buffering", "no");
    return new Response(readable, { status: reply.status, headers });
  }
  try {
    if (refusal) await reply.body?.cancel();
    const body = refusal ?? (await wholeBody(reply, relaying));
    if (isRefusal(body)) return body;
    return new Response(body.byteLength > 0 ? body : null, { status: reply.status, headers });
  } catch (error) {
    const fault = faultRefusal("mcp.reply", error);
    return relaying.receiptId ? unreadable(relaying) : fault;
  } finally {
    onEnd?.();
  }
}
