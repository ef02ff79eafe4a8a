import { EventSourceParserStream } from "eventsource-parser/stream";
import { parseOwnJson } from "../../model/json/parse.ts";
import { isJsonObject, type Json, type JsonObject } from "../../model/json/value.ts";
import { MAX_REPLY_MESSAGE, type RequestId } from "../../model/mcp.ts";
import { isEventStream } from "../../upstream/events.ts";

/** One JSON-RPC message from a server, with exact numbers. Null if the text is anything else. */
export function parseMessage(text: string): JsonObject | null {
  try {
    const message = parseOwnJson<Json>(text);
    return isJsonObject(message) ? message : null;
  } catch {
    return null;
  }
}

export function isAnswerTo(id: RequestId, message: JsonObject): boolean {
  return !("method" in message) && JSON.stringify(message.id) === JSON.stringify(id);
}

export async function* messageTexts({ body, headers }: Response): AsyncGenerator<string> {
  const decoded = body?.pipeThrough(new TextDecoderStream());
  if (decoded && isEventStream(headers)) {
    for await (const { data } of decoded.pipeThrough(
      new EventSourceParserStream({ maxBufferSize: MAX_REPLY_MESSAGE }),
    ))
      yield data;
    return;
  }
  let text = "";
  for await (const part of decoded ?? []) {
    text += part;
    if (text.length > MAX_REPLY_MESSAGE) return;
  }
  yield text;
}

/** For the gateway as a client. It reads no further than the answer, since a server may keep its stream open. */
export async function readAnswer(reply: Response, id: RequestId): Promise<JsonObject | null> {
  for await (const text of messageTexts(reply)) {
    const message = parseMessage(text);
    if (message && isAnswerTo(id, message)) return message;
  }
  return null;
}
