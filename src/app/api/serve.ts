import { asCaller, faultRefusal, type RequestContext } from "../../kernel/context.ts";
import type { Feature } from "../../kernel/feature.ts";
import { callerCredentials } from "../../kernel/identify.ts";
import { isRefusal, type Refusal, type RefusalCode, unanswered } from "../../kernel/model/refusal.ts";
import { refusalReply } from "../../kernel/protocols/http/refusal-reply.ts";
import { logDecision } from "../../kernel/refusals.ts";
import { IncomingBody } from "../../kernel/runtime/incoming-body.ts";
import { receiptRefusal } from "../changes.ts";
import type { ApiRoute, Endpoint, RoutedRequest } from "./endpoint.ts";

/** Refusals that can come before the action is read, and so say nothing of its call. */
const UNINFORMED: RefusalCode[] = ["unavailable", "unknown_caller", "inactive_caller", "not_found"];

/** A refused change gets a receipt, and so does a read that the caller may not make. */
function needsReceipt({ method, readsOnly }: ApiRoute, { refused }: Refusal): boolean {
  return refused === "forbidden" || refused === "inactive_caller" || (method !== "get" && !readsOnly);
}

async function identifyAndAnswer(
  requestContext: RequestContext,
  { route, answer }: Endpoint,
  exchange: RoutedRequest,
  features: Feature[],
): Promise<Response | Refusal> {
  const credentials = await callerCredentials(requestContext, exchange.request);
  if (isRefusal(credentials)) return credentials;
  return asCaller(requestContext, credentials, async (context) => {
    for (const { onApiRequest } of features) onApiRequest?.(context);
    const outcome = await answer(context, exchange);
    if (!isRefusal(outcome) || !needsReceipt(route, outcome)) return outcome;
    return receiptRefusal(context, route.name, outcome);
  });
}

/** Under `waitUntil`, so that a change is finished and receipted even if its caller leaves. */
export function serve(
  requestContext: RequestContext,
  endpoint: Endpoint,
  request: Request,
  params: Record<string, string>,
  features: Feature[],
): Promise<Response> {
  const body = new IncomingBody(request, requestContext.memory);
  const reply = identifyAndAnswer(requestContext, endpoint, { request, params, body }, features)
    .catch((error) => faultRefusal(endpoint.route.name, error))
    .then((outcome) => {
      requestContext.memory.release();
      if (!isRefusal(outcome)) return outcome;
      if (outcome.refused === "unknown_caller") logDecision(requestContext.id, {}, outcome.refused);
      const isUnanswered = endpoint.route.asksOfCall && UNINFORMED.includes(outcome.refused);
      return refusalReply(isUnanswered ? unanswered(outcome) : outcome, requestContext.origin);
    });
  requestContext.waitUntil(reply);
  return reply;
}
