import { createParser } from "eventsource-parser";
import { EchoMask } from "./echoes.ts";
import type { ReplyReader } from "./relay.ts";
import { MAX_DECODED_REPLY, maskEchoes, type ReplyFilter } from "./reply-body.ts";

export function isEventStream(headers: Headers): boolean {
  return /^text\/event-stream/i.test(headers.get("content-type") ?? "");
}

/** Passes each event on as soon as it is whole and has been read. One that cannot be read is dropped. */
export function eventFilter(reader: ReplyReader, secrets: string[]): ReplyFilter {
  const decoder = new TextDecoder();
  const mask = new EchoMask(secrets);
  const parts: (string | { event: string | undefined; data: string })[] = [];
  const parser = createParser({
    maxBufferSize: MAX_DECODED_REPLY,
    onComment: (comment) => parts.push(`: ${comment}\n`),
    onRetry: (retry) => parts.push(`retry: ${retry}\n`),
    onId: (id) => parts.push(`id: ${id}\n`),
    onEvent: ({ event, data }) => parts.push({ event, data }),
    onError(error) {
      if (error.type === "max-buffer-size-exceeded") throw error;
    },
  });
  return {
    async push(chunk) {
      parser.feed(decoder.decode(mask.push(chunk), { stream: true }));
      let text = "";
      for (const part of parts.splice(0)) {
        if (typeof part === "string") {
          text += part;
          continue;
        }
        // An event without data gives the client an id to resume from.
        const data = part.data.trim() === "" ? "" : await reader.read(part.data);
        if (data === null) continue;
        text += `${part.event ? `event: ${part.event}\n` : ""}data: ${data.replaceAll("\n", "\ndata: ")}\n\n`;
      }
      // Masked again, since writing JSON anew can undo an escape that hid an echo.
      const bytes = Buffer.from(text === "" || text.endsWith("\n\n") ? text : `${text}\n`);
      return maskEchoes(bytes, secrets) ?? bytes;
    },
    end: () => new Uint8Array(),
  };
}
