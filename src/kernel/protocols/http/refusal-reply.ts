import { REFUSALS, type Refusal, refusalMessage, refusalStatus } from "../../model/refusal.ts";
import { approvalUrl } from "../links.ts";

/** The headers that mark a refusal in every dialect. */
export function refusalHeaders({ refused, receiptId, actionId, retryable }: Refusal): Record<string, string> {
  const retry = String(refused === "unavailable" || retryable === true);
  return {
    "Content-Type": "application/json",
    "Cache-Control": "no-store",
    "Countersign-Refusal": refused,
    "Stripe-Should-Retry": retry,
    "X-Should-Retry": retry,
    ...(receiptId && { "Countersign-Receipt": receiptId }),
    ...(actionId && { "Countersign-Action": actionId }),
    ...(refused === "unavailable" && { "Retry-After": "1" }),
  };
}

/** The `error` object of every dialect. */
export function refusalError(refusal: Refusal, origin: string): { code: string; message: string } {
  const { refused, actionId, receiptId, facts, earlier } = refusal;
  const url = actionId && approvalUrl(origin, actionId);
  const message =
    refusalMessage(refusal) + (url && refused === "approval_pending" ? ` Approval page: ${url}` : "");
  const about = { type: refused, action_id: actionId, approval_url: url, receipt_id: receiptId, ...facts };
  return {
    code: refused,
    message,
    ...about,
    ...(typeof earlier === "object" && { earlier_attempt: earlier }),
  };
}

/** Says it three ways, because each SDK shows a different member: `detail`, `message` or `error.message`. */
export function refusalBody(refusal: Refusal, origin: string): { message: string } & Record<string, unknown> {
  const { refused, detail } = refusal;
  const status = refusalStatus(refusal);
  const error = refusalError(refusal, origin);
  const type = `urn:countersign:refusal:${refused}`;
  return { type, title: REFUSALS[refused][1], status, detail, message: error.message, error };
}

export function refusalReply(refusal: Refusal, origin: string): Response {
  const body = JSON.stringify(refusalBody(refusal, origin));
  return new Response(body, { status: refusalStatus(refusal), headers: refusalHeaders(refusal) });
}
