import type { AdmittedCall } from "../admit.ts";
import type { Call } from "../call.ts";
import type { CallerContext } from "../context.ts";
import type { DecidedCall } from "../decide.ts";
import type { ReplyGuard } from "../facts/reply-guard.ts";
import type { Description, UpstreamRequest } from "../model/action/action.ts";
import type { Policy } from "../model/policy/policy.ts";
import type { Dialect } from "../model/policy/schema/upstream.ts";
import type { Upstream } from "../model/policy/upstream.ts";
import type { Refusal } from "../model/refusal.ts";
import type { KeptReply } from "../upstream/kept-reply.ts";
import type { ReplyReader } from "../upstream/relay.ts";
import { graphql } from "./graphql/protocol.ts";
import type { AwsProtocol } from "./http/aws.ts";
import type { Push } from "./http/git.ts";
import { http } from "./http/protocol.ts";
import type { ReplyLinks } from "./http/reply-links.ts";
import type { SentRequest } from "./http/request.ts";
import { mcp } from "./mcp/protocol.ts";
import type { RpcAsker } from "./mcp/refusal-reply.ts";
import { isMcp } from "./mcp/request.ts";
/** Who a refusal is worded for. A protocol fills it in as it reads, so that even a fault gets the right form. */
export interface Asker {
  /** The gateway's own. */
  origin: string;
  /** Below the upstream. */
  path: string;
  dialect: Dialect;
  rpc?: RpcAsker;
  push?: Push;
  aws?: AwsProtocol;
}

/** One call's dealings with its upstream, from just before admission until its reply has ended. */
export interface Exchange {
  /** Why the call cannot go out. Admission records it, and spends nothing. */
  fault?: Refusal;
  /** The judged request, with nothing added but what its digest leaves out. */
  request(call: AdmittedCall): UpstreamRequest;
  /** What a client that disconnects means. By default it ends an event stream and nothing else. */
  onLeaving?: "cancel" | "drain";
  links?: ReplyLinks;
  /** Null passes the reply on unread. It may change the headers, which are the agent's copy. */
  readReply(status: number, headers: Headers, call: AdmittedCall): ReplyReader | null;
  /** Whether this status, besides 429, means that the upstream turned the request away without reading it. */
  isUnread?(status: number): boolean;
  guard: ReplyGuard | null;
  /** Fits a stored reply to the request that now asks for it. Null withholds it. */
  replay(kept: KeptReply): Promise<KeptReply | null>;
  close?(): void;
}

/** All that the pipeline knows of HTTP, GraphQL or MCP. */
export interface Protocol {
  /** Puts a request into the one form that is judged, stored and sent. It answers a message that is no action by itself. */
  read(
    context: CallerContext,
    upstream: Upstream,
    sent: SentRequest,
    asker: Asker,
  ): Promise<Call | Response | Refusal>;
  describe(policy: Policy, upstream: Upstream, request: UpstreamRequest): Description | Refusal;
  /** The digest that `describe` would give, at less cost. */
  digest(request: UpstreamRequest): string;
  open(context: CallerContext, call: DecidedCall): Promise<Exchange>;
  word(refusal: Refusal, asker: Asker): Response;
}

export function protocolOf(upstream: Upstream): Protocol {
  if (isMcp(upstream)) return mcp;
  return upstream.graphql ? graphql : http;
}
