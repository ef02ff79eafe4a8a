import type { Dialect } from "../core/policy/schema/upstream.ts";
import type { Upstream } from "../core/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../core/refusal.ts";
import { findUpstream } from "../protocols/describe.ts";
import { presentedKeyLeak } from "../protocols/http/agent-credentials.ts";
import { clientDialect, dialectOf, dialectRefusal } from "../protocols/http/dialect.ts";
import { IncomingBody } from "../protocols/http/incoming-body.ts";
import { type PathAndQuery, rawPathAndQuery } from "../protocols/http/path.ts";
import { readRequest } from "../protocols/http/request.ts";
import { comparable, readMarks } from "./call.ts";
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

/** Where a request is addressed. Once its caller is known, the key and the policy fill this in. */
interface Address extends PathAndQuery {
  name: string | undefined;
  dialect: Dialect;
}

function addressOf({ url, headers }: Request): Address {
  const { path, query } = rawPathAndQuery(url);
  const [prefix = "", name] = /^\/proxy\/([^/]*)/.exec(path) ?? [];
  return { name, dialect: clientDialect(headers), path: path.slice(prefix.length), query };
}

function destination(
  visit: Visit,
  { name, path, query }: Address,
): ({ upstream: Upstream } & PathAndQuery) | Refusal {
  if (visit.caller.kind !== "agent")
    return refuse("forbidden", "Only an agent's key can make calls through the gateway.");
  if (!name)
    return refuse(
      "policy_blocked",
      "This key has no upstream of its own. Send the call to /proxy/<upstream>/<path>.",
    );
  const upstream = findUpstream(visit.directory.policy, name);
  return isRefusal(upstream) ? upstream : { upstream, path, query };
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
  if (isRefusal(read)) return recordRefusal(visit, read);
  const leak = presentedKeyLeak(read, headers);
  if (leak) return recordRefusal(visit, leak);
  const actionId = marks.token === null ? comparable(headers.get("countersign-action")) : null;
  return passCall(visit, { ...marks, ...(actionId && { actionId }), request: read });
}

async function identifyAndPass(
  arrival: Arrival,
  address: Address,
  request: Request,
  body: IncomingBody,
): Promise<Response | Refusal> {
  const credentials = keyCredentials(arrival.env, request.headers);
  if (isRefusal(credentials)) return credentials;
  return visiting(arrival, credentials, (visit) => {
    address.name ??= visit.key?.upstream ?? undefined;
    const upstream = visit.directory.policy.upstreams.get(address.name ?? "");
    if (upstream) address.dialect = dialectOf(upstream);
    const place = inactivity(visit, arrival.requestedAt) ?? destination(visit, address);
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
  const body = new IncomingBody(request, arrival.room);
  const address = addressOf(request);
  const reply = identifyAndPass(arrival, address, request, body)
    .catch((error) => faultRefusal("proxy", error))
    .then((outcome) => {
      arrival.room.release();
      if (!isRefusal(outcome)) return outcome;
      if (!outcome.receiptId) logDecision(arrival.id, {}, outcome.refused);
      return dialectRefusal(address.dialect, outcome, arrival.origin, address.path);
    });
  arrival.waitUntil(reply);
  return reply;
}
