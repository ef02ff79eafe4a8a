import { isRefusal, type Refusal } from "../core/refusal.ts";
import { keyCredentials } from "../gate/identify.ts";
import { logDecision, recordRefusal } from "../gate/refusals.ts";
import { type Arrival, faultRefusal, revisit, visiting } from "../gate/visit.ts";
import { IncomingBody } from "../protocols/http/incoming-body.ts";
import { refusalReply } from "../protocols/http/refusal-reply.ts";
import type { Endpoint, Exchange, Route } from "./endpoint.ts";

/** A refused attempt to change something is an outcome. So is asking for what the caller may not have. */
function needsReceipt({ method, readsOnly }: Route, { refused, receiptId }: Refusal): boolean {
  if (receiptId || refused === "unavailable" || refused === "approval_pending") return false;
  return refused === "forbidden" || refused === "inactive_caller" || (method !== "get" && !readsOnly);
}

async function identifyAndAnswer(
  arrival: Arrival,
  { route, answer }: Endpoint,
  exchange: Exchange,
): Promise<Response | Refusal> {
  const credentials = keyCredentials(arrival.env, exchange.request.headers);
  if (isRefusal(credentials)) return credentials;
  return visiting(arrival, credentials, async (visit) => {
    const outcome = await answer(visit, exchange);
    if (!isRefusal(outcome) || !needsReceipt(route, outcome)) return outcome;
    const facts = { operation: `gate.${route.name}`, action_id: outcome.actionId ?? null };
    return revisit(visit, (later) => recordRefusal(later, outcome, facts));
  });
}

/** Under `waitUntil`, so that a change is finished and receipted even if its caller leaves. */
export function serve(
  arrival: Arrival,
  endpoint: Endpoint,
  request: Request,
  params: Record<string, string>,
): Promise<Response> {
  const body = new IncomingBody(request, arrival.room);
  const reply = identifyAndAnswer(arrival, endpoint, { request, params, body })
    .catch((error) => faultRefusal(endpoint.route.name, error))
    .then((outcome) => {
      arrival.room.release();
      if (!isRefusal(outcome)) return outcome;
      if (outcome.refused === "unknown_caller") logDecision(arrival.id, {}, outcome.refused);
      return refusalReply(outcome, arrival.origin);
    });
  arrival.waitUntil(reply);
  return reply;
}
