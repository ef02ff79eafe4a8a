import type { AdmittedCall } from "./admit.ts";
import type { CallerContext } from "./context.ts";
import { ActionShape, type Description, type UpstreamRequest } from "./model/action/action.ts";
import { isRefusal } from "./model/refusal.ts";
import { protocolOf } from "./protocols/protocol.ts";
import { log } from "./runtime/log.ts";
/** The hash of the action that a call was admitted as, if it is read as this description. */
export function actionHashOf(
  { admitted, description, shape, subject }: AdmittedCall,
  read: Description,
): string {
  const named = read.subjects[admitted.subject] ?? read.subjects[0];
  const isAsJudged = read === description && named === subject;
  return (isAsJudged ? shape : new ActionShape(read, named)).hashWith(admitted.allowance);
}

/** The hash of the action that a request is, as it leaves. The digest covers all that a description is made from. */
export function derivedHash(
  { snapshot }: CallerContext,
  call: AdmittedCall,
  leaving: UpstreamRequest,
  grantedHash: string,
): string {
  const { upstream, description } = call;
  const protocol = protocolOf(upstream);
  const digest = protocol.digest(leaving);
  if (digest === description.digest) return grantedHash;
  log("request_altered", { receipt_id: call.receiptId });
  const read = protocol.describe(snapshot.policy, upstream, leaving);
  return actionHashOf(call, isRefusal(read) ? { ...description, digest } : read);
}
