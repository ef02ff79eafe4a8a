import { createHash } from "node:crypto";
import type { AdmittedCall } from "./admit.ts";
import { ask, type CallerContext } from "./context.ts";
import { killFault, watchStream } from "./kill-checks.ts";
import { isWrite } from "./model/kill.ts";
import type { ExecutionStatus } from "./model/ledger/receipt.ts";
import { asksToRepeat } from "./model/outcome.ts";
import { sharedHolder } from "./model/principal.ts";
import { isRefusal, type Refusal } from "./model/refusal.ts";
import type { Ending } from "./settle.ts";
import { ownerOf } from "./shard/memory.ts";
import type { SealedReply } from "./shard/replies.ts";
import type { Sent } from "./upstream/adapter.ts";
import { isEventStream } from "./upstream/events.ts";
import { keptReply, MAX_KEPT_REPLY, sealReply } from "./upstream/kept-reply.ts";
import { type ReplyReader, relayReply } from "./upstream/relay.ts";
import { maskEchoes } from "./upstream/reply-body.ts";

function statusOf(status: number, writes: boolean, whole: boolean): ExecutionStatus {
  if (status >= 400 && status < 500) return "failed";
  if (writes && asksToRepeat(status)) return "failed";
  if (!whole) return "unknown";
  if (status < 400) return "succeeded";
  return writes ? "unknown" : "failed";
}

interface ReplyKeeper {
  onBytes(bytes: Uint8Array): void;
  seal(isWhole: boolean, secrets: string[]): SealedReply | undefined;
}

/** Collects a reply as it passes, if a retry or its action's agent may ask for it. `seal` gives what to store. */
function replyKeeper(
  context: CallerContext,
  { upstream, admitted, receiptId }: AdmittedCall,
  status: number,
  headers: Headers,
  reader: ReplyReader | null,
): ReplyKeeper | null {
  const keepFor = upstream.settings.keep_replies;
  if (!keepFor || (!admitted.isRetriable && admitted.actionId === null)) return null;
  const parts: Uint8Array[] = [];
  let size = isEventStream(headers) ? Number.POSITIVE_INFINITY : 0;
  return {
    onBytes(bytes: Uint8Array): void {
      size += bytes.byteLength;
      if (size <= MAX_KEPT_REPLY) parts.push(Buffer.from(bytes));
    },
    seal(isWhole: boolean, secrets: string[]): SealedReply | undefined {
      const answer = isEventStream(headers) ? reader?.answer?.() : null;
      const first = {
        owner: ownerOf({
          agent: context.caller.id,
          holder: sharedHolder(context.caller),
          session: admitted.session,
        }),
        at: context.clock.now(),
      };
      const bytes = answer ? Buffer.from(answer) : isWhole && size <= MAX_KEPT_REPLY && Buffer.concat(parts);
      const kept =
        bytes &&
        (answer
          ? keptReply(
              status,
              new Headers({ "content-type": "application/json" }),
              maskEchoes(bytes, secrets) ?? bytes,
            )
          : keptReply(status, headers, bytes));
      return kept ? { sealed: sealReply(context, receiptId, { ...kept, first }), keepFor } : undefined;
    },
  };
}

/** Relays the upstream's answer, and works out what it says of the call. */
export async function receive(
  context: CallerContext,
  call: AdmittedCall,
  sent: Sent,
  headers: Headers,
  hangUp: () => void,
): Promise<{ reply: Response | Refusal; ending: Promise<Omit<Ending, "actionHash">> }> {
  const {
    upstream,
    description: { subjects },
    exchange,
  } = call;
  const { method } = call.call.request;
  const { status } = sent.response;
  const reader = exchange.readReply(status, headers, call);
  const keeper = replyKeeper(context, call, status, headers, reader);
  // A hash of the whole reply would let an agent test a guess at what is hidden.
  const shown = exchange.guard?.hides ? createHash("sha256") : null;
  const onBytes = (bytes: Uint8Array): void => {
    keeper?.onBytes(bytes);
    shown?.update(bytes);
  };
  const drains = exchange.onLeaving === "drain" || !isEventStream(headers);
  const { reply, hash } = await relayReply(context, sent, {
    method,
    headers,
    reader,
    drains,
    isResendable: Boolean(call.admitted.isResendable),
    hangUp,
    onBytes,
  });
  const isEndless = method === "GET" && isEventStream(headers);
  const stopWatching =
    isEndless &&
    watchStream(
      context,
      upstream,
      async (now) =>
        (await killFault(now, upstream.name, subjects)) ??
        ask(now, now.caller.shard, "countStream", { agent: now.caller.id, id: call.receiptId }),
      hangUp,
    );
  const ending = hash.then((whole) => {
    if (stopWatching) stopWatching();
    const isWhole = whole !== null;
    const response_hash = isWhole && shown ? `sha256:${shown.digest("hex")}` : whole;
    return {
      outcome: {
        response_hash,
        execution_status:
          reader?.outcome() ??
          statusOf(
            status,
            subjects.some(({ type }) => isWrite(type)),
            // The gateway itself stops reading a reply that it withholds.
            isWhole || (isRefusal(reply) && reply.refused === "already_executed"),
          ),
      },
      lessons: exchange.guard?.untaught(),
      startsTask: reader?.goesOn?.(),
      unread: !call.call.continues && (status === 429 || exchange.isUnread?.(status)),
      reply: isRefusal(reply) ? undefined : keeper?.seal(isWhole, sent.secrets),
    };
  });
  return { reply, ending };
}
