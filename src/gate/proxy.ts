import type { Upstream } from "../core/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../core/refusal.ts";
import { findUpstream } from "../protocols/describe.ts";
import { IncomingBody } from "../protocols/http/incoming-body.ts";
import { type PathAndQuery, rawPathAndQuery } from "../protocols/http/path.ts";
import { refusalReply } from "../protocols/http/refusal-reply.ts";
import { readRequest } from "../protocols/http/request.ts";
import { readMarks } from "./call.ts";
import { inactivity, keyCredentials } from "./identify.ts";
import { proxyMcp } from "./mcp/proxy.ts";
import { passCall } from "./pass.ts";
import { logDecision, recordRefusal } from "./refusals.ts";
import { type Arrival, faultRefusal, type Visit, visiting } from "./visit.ts";

/** A proxied request whose agent and upstream are known. The path is the part below the upstream. */
export interface Proxied extends PathAndQuery {
  upstream: Upstream;
  request: Request;
  body: IncomingBody;
}

function destination(visit: Visit, url: string): ({ upstream: Upstream } & PathAndQuery) | Refusal {
  if (visit.caller.kind !== "agent")
    return refuse("forbidden", "Only an agent's key can make calls through the gateway.");
  const { path, query } = rawPathAndQuery(url);
  const [prefix = "", named] = /^\/proxy\/([^/]*)/.exec(path) ?? [];
  const name = named ?? visit.key?.upstream;
  if (!name)
    return refuse(
      "policy_blocked",
      "This key has no upstream of its own. Send the call to /proxy/<upstream>/<path>.",
    );
  const upstream = findUpstream(visit.directory.policy, name);
  return isRefusal(upstream) ? upstream : { upstream, path: path.slice(prefix.length), query };
}

async function proxyHttp(
  visit: Visit,
  { upstream, request, path, query, ...proxied }: Proxied,
): Promise<Response | Refusal> {
  const { method, headers } = request;
  const marks = readMarks(headers);
  if (isRefusal(marks)) return recordRefusal(visit, marks);
  const body = await proxied.body.read(upstream.settings.max_body);
  const read = isRefusal(body) ? body : readRequest(upstream, { method, path, query, headers, body });
  return isRefusal(read) ? recordRefusal(visit, read) : passCall(visit, { ...marks, request: read });
}

async function identifyAndPass(
  arrival: Arrival,
  request: Request,
  body: IncomingBody,
): Promise<Response | Refusal> {
  const credentials = keyCredentials(arrival.env, request.headers);
  if (isRefusal(credentials)) return credentials;
  return visiting(arrival, credentials, (visit) => {
    const place = inactivity(visit, arrival.requestedAt) ?? destination(visit, request.url);
    if (isRefusal(place)) return recordRefusal(visit, place);
    return (place.upstream.settings.protocol === "mcp" ? proxyMcp : proxyHttp)(visit, {
      ...place,
      request,
      body,
    });
  });
}

/** Answers a call that an agent sent to the gateway in place of its upstream. */
export function proxy(arrival: Arrival, request: Request): Promise<Response> {
  const body = new IncomingBody(request);
  const reply = identifyAndPass(arrival, request, body)
    .catch((error) => faultRefusal("proxy", error))
    .then((outcome) => {
      body.release();
      if (!isRefusal(outcome)) return outcome;
      if (!outcome.receiptId) logDecision(arrival.id, {}, outcome.refused);
      return refusalReply(outcome, arrival.origin);
    });
  arrival.waitUntil(reply);
  return reply;
}
