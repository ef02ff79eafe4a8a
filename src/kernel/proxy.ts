import { comparable, readMarks } from "./call.ts";
import { asCaller, type CallerContext, faultRefusal, type RequestContext } from "./context.ts";
import { inactivity, keyCredentials } from "./identify.ts";
import type { Dialect } from "./model/policy/schema/upstream.ts";
import type { Upstream } from "./model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "./model/refusal.ts";
import { passCall } from "./pipeline.ts";
import { findUpstream } from "./protocols/describe.ts";
import { presentedKeyLeak } from "./protocols/http/agent-credentials.ts";
import { clientDialect, dialectOf, dialectRefusal } from "./protocols/http/dialect.ts";
import { type PathAndQuery, rawPathAndQuery } from "./protocols/http/path.ts";
import { readRequest } from "./protocols/http/request.ts";
import { proxyMcp } from "./protocols/mcp/proxy.ts";
import { logDecision, recordRefusal } from "./refusals.ts";
import { IncomingBody } from "./runtime/incoming-body.ts";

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
  context: CallerContext,
  { name, path, query }: Address,
): ({ upstream: Upstream } & PathAndQuery) | Refusal {
  if (context.caller.kind !== "agent")
    return refuse("forbidden", "Only an agent's key can make calls through the gateway.");
  if (!name)
    return refuse(
      "policy_blocked",
      "This key has no upstream of its own. Send the call to /proxy/<upstream>/<path>.",
    );
  const upstream = findUpstream(context.snapshot.policy, name);
  return isRefusal(upstream) ? upstream : { upstream, path, query };
}

async function proxyHttp(
  context: CallerContext,
  { upstream, request, path, query, ...proxied }: Proxied,
): Promise<Response | Refusal> {
  const { method, headers } = request;
  const marks = readMarks(headers);
  if (isRefusal(marks)) return recordRefusal(context, marks);
  const body = await proxied.body.read(upstream.settings.max_body);
  const read = isRefusal(body) ? body : readRequest(upstream, { method, path, query, headers, body });
  if (isRefusal(read)) return recordRefusal(context, read);
  const leak = presentedKeyLeak(read, headers);
  if (leak) return recordRefusal(context, leak);
  const actionId = marks.token === null ? comparable(headers.get("countersign-action")) : null;
  return passCall(context, { ...marks, ...(actionId && { actionId }), request: read });
}

async function identifyAndPass(
  requestContext: RequestContext,
  address: Address,
  request: Request,
  body: IncomingBody,
): Promise<Response | Refusal> {
  const credentials = keyCredentials(requestContext, request.headers);
  if (isRefusal(credentials)) return credentials;
  return asCaller(requestContext, credentials, (context) => {
    address.name ??= context.key?.upstream ?? undefined;
    const upstream = context.snapshot.policy.upstreams.get(address.name ?? "");
    if (upstream) address.dialect = dialectOf(upstream);
    const place = inactivity(context, requestContext.requestedAt) ?? destination(context, address);
    if (isRefusal(place)) return recordRefusal(context, place);
    return (place.upstream.settings.protocol === "mcp" ? proxyMcp : proxyHttp)(context, {
      ...place,
      request,
      body,
    });
  });
}

/** Answers a call that an agent sent to the gateway in place of its upstream. */
export function proxy(requestContext: RequestContext, request: Request): Promise<Response> {
  const body = new IncomingBody(request, requestContext.memory);
  const address = addressOf(request);
  const reply = identifyAndPass(requestContext, address, request, body)
    .catch((error) => faultRefusal("proxy", error))
    .then((outcome) => {
      requestContext.memory.release();
      if (!isRefusal(outcome)) return outcome;
      if (!outcome.receiptId) logDecision(requestContext.id, {}, outcome.refused);
      return dialectRefusal(address.dialect, outcome, requestContext.origin, address.path);
    });
  requestContext.waitUntil(reply);
  return reply;
}
