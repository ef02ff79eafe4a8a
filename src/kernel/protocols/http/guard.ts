import type { AdmittedCall } from "../../admit.ts";
import { jsonOf, type ReplyGuard, withheldReply } from "../../facts/reply-guard.ts";
import type { UpstreamRequest } from "../../model/action/action.ts";
import { hideMembers } from "../../model/json/paths.ts";
import type { Json } from "../../model/json/value.ts";
import { type Refusal, refuse } from "../../model/refusal.ts";
import { isEventStream } from "../../upstream/events.ts";
import type { KeptReply } from "../../upstream/kept-reply.ts";
import type { ReplyReader } from "../../upstream/relay.ts";
import { CHECKSUM_HEADER } from "../../upstream/reply-body.ts";

/** They would let an agent test a guess at what is hidden. */
const isTelling = (header: string): boolean =>
  CHECKSUM_HEADER.test(header) || ["etag", "content-length", "accept-ranges"].includes(header);

/** Ends many event streams, and is not JSON. */
const LAST_EVENT = "[DONE]";

const WITHHELD_ERROR = JSON.stringify({
  error: {
    message:
      "The upstream's error is withheld: the policy hides some members of its replies, and this one is not JSON.",
  },
});

/** Part of a reply could not be read for what is hidden. */
export function withoutRange(request: UpstreamRequest): UpstreamRequest {
  const { range, "if-range": _, ...passed } = request.passed;
  return { ...request, passed };
}

/** The gateway gives out no tag for such a reply, so one in a read can only be a guess at what is hidden. */
export function entityTagFault({ method, bound }: UpstreamRequest): Refusal | undefined {
  const name = ["if-none-match", "if-match"].find((one) => (bound[one] ?? "*") !== "*");
  return name && (method === "GET" || method === "HEAD")
    ? refuse("bad_request", `Leave out ${name}: the policy hides some members of this reply.`)
    : undefined;
}

/** Null if the text cannot be read for what is hidden. It is always written anew, so that no second copy of a key gets through. */
function hidden(guard: ReplyGuard, text: string, json: Json | undefined): string | null {
  if (!guard.hides || text === "") return text;
  return json === undefined ? null : JSON.stringify(hideMembers(json, guard.hide));
}

/** Lays `hide` and `remember` over the upstream's own reader, if it has one. */
export function guardedReader(
  guard: ReplyGuard,
  { receiptId }: AdmittedCall,
  status: number,
  headers: Headers,
  inner: ReplyReader | null,
): ReplyReader {
  if (guard.hides) for (const name of [...headers.keys()].filter(isTelling)) headers.delete(name);
  const isStream = isEventStream(headers);
  const reader: ReplyReader = {
    mustRead: guard.hides || (inner?.mustRead ?? false),
    readsLarge: guard.remembers,
    withheld: guard.hides && status === 206 ? withheldReply("it is only a part") : undefined,
    unreadable:
      guard.hides && status < 300 && !inner
        ? withheldReply("it is too large, or cannot be decompressed")
        : undefined,
    async read(given) {
      const text = (await inner?.read(given)) ?? given;
      const json = jsonOf(text);
      if (!isStream && status < 400 && !inner?.outcome()) await guard.teach(receiptId, { reply: json });
      const shown = isStream && text === LAST_EVENT ? text : hidden(guard, text, json);
      if (shown !== null || isStream) return shown;
      if (status >= 300) headers.set("content-type", "application/json");
      else reader.unreadable = withheldReply("it is not JSON");
      return status >= 300 ? WITHHELD_ERROR : null;
    },
    outcome: () => inner?.outcome() ?? null,
  };
  return reader;
}

/** The policy may hide more by now than when the reply was stored. Null withholds it. */
export async function guardedReplay(guard: ReplyGuard, kept: KeptReply): Promise<KeptReply | null> {
  const text = new TextDecoder().decode(kept.body);
  const json = jsonOf(text);
  const shown = hidden(guard, text, json);
  if (shown === null) return null;
  if (kept.status < 400) await guard.teachAgain(kept, json);
  return guard.hides
    ? {
        ...kept,
        headers: kept.headers.filter(([name]) => !isTelling(name)),
        body: Buffer.from(shown),
      }
    : kept;
}
