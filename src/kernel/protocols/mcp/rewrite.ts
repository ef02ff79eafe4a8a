import { createParser } from "eventsource-parser";
import type { JsonObject } from "../../model/json/value.ts";
import { MAX_REPLY_MESSAGE } from "../../model/mcp.ts";
import { parseMessage } from "./replies.ts";

/** Gives the message to pass on in place of a server's, or null to pass the server's own text. */
export type Editor = (message: JsonObject) => Promise<JsonObject | null>;

/** Null when the text is no message: a client with a looser parser must not get what the editor never saw. */
export async function editedText(text: string, edit: Editor): Promise<string | null> {
  const message = parseMessage(text);
  if (!message) return null;
  const edited = await edit(message);
  return edited ? JSON.stringify(edited) : text;
}

/** Turns an event stream's bytes into the text to pass on, each event as soon as it is whole. */
export function eventRewriter(edit: Editor): (chunk: Uint8Array) => Promise<string> {
  const decoder = new TextDecoder();
  const parts: (string | { event: string | undefined; data: string })[] = [];
  const parser = createParser({
    maxBufferSize: MAX_REPLY_MESSAGE,
    onComment: (comment) => parts.push(`: ${comment}\n`),
    onRetry: (retry) => parts.push(`retry: ${retry}\n`),
    onId: (id) => parts.push(`id: ${id}\n`),
    onEvent: ({ event, data }) => parts.push({ event, data }),
    onError(error) {
      if (error.type === "max-buffer-size-exceeded") throw error;
    },
  });
  return async (chunk) => {
    parser.feed(decoder.decode(chunk, { stream: true }));
    let text = "";
    for (const part of parts.splice(0)) {
      if (typeof part === "string") {
        text += part;
        continue;
      }
      // An event without data gives the client an id to resume from.
      const data = part.data.trim() === "" ? "" : await editedText(part.data, edit);
      if (data === null) continue;
      text += `${part.event ? `event: ${part.event}\n` : ""}data: ${data.replaceAll("\n", "\ndata: ")}\n\n`;
    }
    return text === "" || text.endsWith("\n\n") ? text : `${text}\n`;
  };
}
