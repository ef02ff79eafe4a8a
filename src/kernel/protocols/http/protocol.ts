import { type Call, namedAction, readMarks } from "../../call.ts";
import type { CallerContext } from "../../context.ts";
import type { DecidedCall } from "../../decide.ts";
import { guardOf } from "../../facts/reply-guard.ts";
import type { ExecutionStatus } from "../../model/ledger/receipt.ts";
import { destinationOf, httpOperation } from "../../model/policy/destination.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { isRefusal, type Refusal } from "../../model/refusal.ts";
import type { ReplyReader } from "../../upstream/relay.ts";
import type { Asker, Exchange, Protocol } from "../protocol.ts";
import { presentedKeyLeak } from "./agent-credentials.ts";
import { s3Outcome, signsForAws } from "./aws.ts";
import { describeHttp, digestOf } from "./describe.ts";
import { asksGitHubVersion, dialectOf, dialectRefusal, slackOutcome, withGitHubVersion } from "./dialect.ts";
import { isPush, pushOutcome, readPush } from "./git.ts";
import { entityTagFault, guardedReader, guardedReplay, withoutRange } from "./guard.ts";
import { ReplyLinks } from "./reply-links.ts";
import { readRequest, type SentRequest } from "./request.ts";
/** Reads a 2xx reply's JSON. Null leaves the outcome to the HTTP status. */
export type ReplyJudge = (reply: unknown, text: string) => ExecutionStatus | null;

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

/** `judge` is for the calls to which a 200 can be a failure. */
export function httpExchange(
  context: CallerContext,
  { call, upstream, description, session }: DecidedCall,
  judge: ReplyJudge | null,
): Exchange {
  const { operation } = description.subjects[0];
  const { origin } = context;
  const guard = guardOf(context, description.subjects, session);
  const links = new ReplyLinks(upstream, call.request, {
    baseUrl: destinationOf(upstream, operation).baseUrl,
    origin,
  });
  const urlMembers = httpOperation(upstream, operation)?.reply_urls ?? [];
  const hasUrls = urlMembers.length > 0;
  const needsVersion = asksGitHubVersion(upstream, call.request);
  const ownReader = (status: number, headers: Headers): ReplyReader | null => {
    const isDownload = headers.get("content-type") === "application/octet-stream";
    if (!(judge || hasUrls || needsVersion) || status >= 300 || isDownload) return null;
    let outcome: ExecutionStatus | null = null;
    return {
      mustRead: hasUrls || needsVersion,
      read(text) {
        const json = parsed(text);
        outcome = judge?.(json, text) ?? null;
        if (needsVersion) return withGitHubVersion(json, text);
        return hasUrls && json ? links.members(text, urlMembers) : text;
      },
      outcome: () => outcome,
    };
  };
  return {
    request: () => (guard?.hides ? withoutRange(call.request) : call.request),
    fault: guard?.hides ? entityTagFault(call.request) : undefined,
    links,
    guard,
    readReply: (status, headers, admitted) =>
      guard
        ? guardedReader(guard, admitted, status, headers, ownReader(status, headers))
        : ownReader(status, headers),
    replay: async (kept) => (guard ? guardedReplay(guard, kept) : kept),
  };
}

async function readHttpCall(
  _context: CallerContext,
  upstream: Upstream,
  sent: SentRequest,
  asker: Asker,
): Promise<Call | Refusal> {
  const marks = readMarks(sent.headers);
  if (isRefusal(marks)) return marks;
  const request = readRequest(upstream, sent);
  if (isRefusal(request)) return request;
  const push =
    dialectOf(upstream) === "git" && isPush(request) && readPush(request, upstream.settings.max_body);
  if (push && !isRefusal(push)) asker.push = push;
  return (
    presentedKeyLeak(request, sent.headers) ?? {
      ...marks,
      actionId: namedAction(marks, sent.headers),
      request,
    }
  );
}

function judgeOf({ upstream, call }: DecidedCall): ReplyJudge | null {
  const dialect = dialectOf(upstream);
  if (dialect === "git" && isPush(call.request)) return (_json, text) => pushOutcome(text);
  if (signsForAws(upstream) && /^(PUT|POST)$/.test(call.request.method))
    return (_json, text) => s3Outcome(text);
  return dialect === "slack" ? slackOutcome : null;
}

export const http: Protocol = {
  read: readHttpCall,
  describe: describeHttp,
  digest: digestOf,
  open: async (context, call) => httpExchange(context, call, judgeOf(call)),
  word: dialectRefusal,
};
