import { createParser } from "eventsource-parser";
import { parseOwnJson } from "../../model/json/parse.ts";
import { isJsonObject, type Json, type JsonObject } from "../../model/json/value.ts";
import { MAX_REPLY_MESSAGE, type RequestId } from "../../model/mcp.ts";

export function isEventStream({ headers }: Pick<Response, "headers">): boolean {
  return /^\s*text\/event-stream/i.test(headers.get("content-type") ?? "");
}

/** One JSON-RPC message from a server, with exact numbers. Null if the text is anything else. */
export function parseMessage(text: string): JsonObject | null {
  try {
    const message = parseOwnJson<Json>(text);
    return isJsonObject(message) ? message : null;
  } catch {
    return null;
  }
}

/** Finds the answer to one request in a reply of either type, as its bytes come. */
export class AnswerFinder {
  answer: JsonObject | null = null;
  readonly #id: string;
  readonly #decoder = new TextDecoder();
  readonly #events;
  #text = "";
  #isTooLarge = false;

  constructor(reply: Pick<Response, "headers">, id: RequestId) {
    this.#id = JSON.stringify(id);
    this.#events = isEventStream(reply)
      ? createParser({
          maxBufferSize: MAX_REPLY_MESSAGE,
          onEvent: ({ data }) => this.#consider(data),
          onError: ({ type }) => {
            this.#isTooLarge ||= type === "max-buffer-size-exceeded";
          },
        })
      : null;
  }

  write(chunk: Uint8Array): void {
    if (this.answer || this.#isTooLarge) return;
    const text = this.#decoder.decode(chunk, { stream: true });
    if (this.#events) this.#events.feed(text);
    else this.#text += text;
    this.#isTooLarge ||= this.#text.length > MAX_REPLY_MESSAGE;
  }

  end(): JsonObject | null {
    if (this.#text) this.#consider(this.#text);
    return this.answer;
  }

  #consider(text: string): void {
    const message = parseMessage(text);
    if (message && !("method" in message) && JSON.stringify(message.id) === this.#id) this.answer ??= message;
  }
}

/** Reads no further than the answer, since a server may keep its stream open. */
export async function readAnswer(reply: Response, id: RequestId): Promise<JsonObject | null> {
  const finder = new AnswerFinder(reply, id);
  for await (const chunk of reply.body ?? []) {
    finder.write(chunk);
    if (finder.answer) break;
  }
  return finder.end();
}
