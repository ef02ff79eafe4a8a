import type { CallerContext } from "../context.ts";
import type { Description, UpstreamRequest } from "../model/action/action.ts";
import type { Upstream } from "../model/policy/upstream.ts";
import type { Refusal } from "../model/refusal.ts";
import { sendEmail } from "./email.ts";
import { sendFile } from "./file.ts";
import { sendHttp } from "./http.ts";

/** An admitted call on its way out. */
export interface Outbound {
  context: CallerContext;
  /** The person's own account that it was admitted for. */
  account?: string;
  upstream: Upstream;
  request: UpstreamRequest;
  description: Description;
  agent: string;
  actionHash: string;
  approvers: string[];
  receiptId: string;
  /** An adapter calls it just before it sends, with the request as read back from what it is about to send. */
  onLeaving(request: UpstreamRequest): void;
  /** Fires when the upstream's time is up. */
  signal: AbortSignal;
}

export interface Sent {
  /** Its body is still in the upstream's own encoding. */
  response: Response;
  /** The credential in each form in which it left, so that no echo of it is relayed. */
  secrets: string[];
  /** Set when the upstream turned a person's own account away, unread. */
  rejection?: Refusal;
}

/** A refusal means that nothing left the gateway. A throw means that something may have. */
export type Adapter = (outbound: Outbound) => Promise<Sent | Refusal>;

export const ADAPTERS = { http: sendHttp, service: sendHttp, file: sendFile, email: sendEmail };

/** Sends a call through its upstream's adapter. */
export const send: Adapter = (outbound) => {
  const { settings } = outbound.upstream;
  return ADAPTERS[settings.protocol === "http" ? settings.adapter : "http"](outbound);
};
