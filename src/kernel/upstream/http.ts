import { IDEMPOTENCY_HEADER } from "../call.ts";
import type { UpstreamRequest } from "../model/action/action.ts";
import { isWrite } from "../model/kill.ts";
import { destinationOf } from "../model/policy/destination.ts";
import { treatmentOf } from "../model/policy/headers.ts";
import { isRefusal, refuse } from "../model/refusal.ts";
import { ASSERTION_HEADER } from "../model/token/assertion.ts";
import { signsForAws } from "../protocols/http/aws.ts";
import { dialectOf } from "../protocols/http/dialect.ts";
import { inspectableEncodings } from "../protocols/http/encoding.ts";
import type { Adapter, Outbound } from "./adapter.ts";
import { assertionFor } from "./assertion.ts";
import { bindingOf } from "./binding.ts";
import { injectionFor, NO_CREDENTIAL } from "./credentials.ts";
import { sigv4Headers } from "./sigv4.ts";

/**
 * workerd sends a bodiless DELETE or PUT a second time when a reused connection drops, also with
 * `Content-Length: 0`. It cannot resend a stream of unknown length, so such a write goes out as one.
 */
function bodyOf({ upstream, request: { method, body }, description }: Outbound): BodyInit | null {
  if (body.byteLength > 0) return body;
  const isResent = method === "DELETE" || method === "PUT" || method === "OPTIONS";
  const writes = description.subjects.some(({ type }) => isWrite(type));
  // GitHub wants a length on a PUT, and S3 on any write. Both have the same effect if they arrive twice.
  const needsLength = signsForAws(upstream) || (method === "PUT" && dialectOf(upstream) === "github");
  const isChunked = isResent && writes && !needsLength && upstream.settings.empty_writes === "chunked";
  return isChunked ? new ReadableStream({ pull: (controller) => controller.close() }) : null;
}

/** Cloudflare adds these to a request that bypasses its cache. They are set here, so that the assertion can cover them. */
const UNCACHED = { "cache-control": "no-cache", pragma: "no-cache" };

/** In place of a failed connection, `fetch` gives one of these statuses. */
const ORIGIN_FAILURES = { from: 520, to: 530 };

/** What is about to be sent, less what the gateway adds, in the form that has a digest. */
function readBack(
  { upstream, request }: Outbound,
  href: string,
  init: RequestInit & { headers: Record<string, string> },
  own: { baseUrl: string; query?: string; headers: string[] },
): UpstreamRequest {
  const [place = "", ...rest] = href.split("?");
  const sentPath = place.slice(own.baseUrl.length);
  const sentQuery = rest.join("?");
  const query =
    own.query && sentQuery.endsWith(own.query) ? sentQuery.slice(0, -own.query.length - 1) : sentQuery;
  const isBound = ([name]: [string, string]): boolean =>
    name in request.bound ||
    (!own.headers.includes(name) &&
      upstream.settings.protocol === "http" &&
      treatmentOf(name, upstream.settings.headers) === "bind");
  return {
    upstream: upstream.name,
    method: init.method ?? "GET",
    path: request.path === "" && sentPath === "/" ? "" : sentPath,
    query,
    bound: Object.fromEntries(Object.entries(init.headers).filter(isBound)),
    passed: {},
    body: init.body instanceof Uint8Array ? init.body : new Uint8Array(),
  };
}

/** Sends over the network, or through the upstream's service binding if it has one. */
export const sendHttp: Adapter = async (outbound) => {
  const { context, upstream, request, description, agent, signal } = outbound;
  const service = bindingOf(outbound, "fetch");
  if (isRefusal(service)) return service;
  const { baseUrl, takesCredential } = destinationOf(upstream, description.subjects[0].operation);
  const injection = takesCredential ? await injectionFor(context, upstream, agent) : NO_CREDENTIAL;
  if (isRefusal(injection)) return injection;
  if (outbound.account && takesCredential && injection.account !== outbound.account)
    return refuse("unavailable", "The person's account at the upstream has changed. Send the call again.");

  const ownQuery = [baseUrl === upstream.baseUrl && upstream.fixedQuery, injection.query]
    .filter(Boolean)
    .join("&");
  const query = [request.query, ownQuery].filter(Boolean).join("&");
  const url = new URL(`${baseUrl}${request.path}${query && "?"}${query}`);
  // The zone's cache knows nothing of agents, so it could answer one with what was fetched for another.
  const isCacheable = !service.binding && (request.method === "GET" || request.method === "HEAD");
  const headers: Record<string, string> = {
    ...(isCacheable && UNCACHED),
    ...request.passed,
    ...request.bound,
    ...injection.headers,
  };
  if (headers["accept-encoding"])
    headers["accept-encoding"] = inspectableEncodings(headers["accept-encoding"]);
  const signature =
    injection.aws &&
    sigv4Headers(
      injection.aws,
      { method: request.method, url, headers, body: request.body },
      context.clock.now(),
    );
  Object.assign(headers, signature);
  if (upstream.settings.assertion) headers[ASSERTION_HEADER] = assertionFor(outbound, url, headers);
  const init = {
    method: request.method,
    headers,
    body: bodyOf(outbound),
    redirect: "manual",
    encodeResponseBody: "manual",
    signal,
    ...(isCacheable && { cache: "no-store" }),
  } satisfies RequestInit;
  const own = [
    ASSERTION_HEADER,
    IDEMPOTENCY_HEADER,
    ...Object.keys({ ...UNCACHED, ...injection.headers, ...signature }),
  ];
  outbound.onLeaving(readBack(outbound, url.href, init, { baseUrl, query: ownQuery, headers: own }));
  const response = await (service.binding ? service.binding.fetch(url.href, init) : fetch(url.href, init));
  if (!service.binding && response.status >= ORIGIN_FAILURES.from && response.status <= ORIGIN_FAILURES.to) {
    await response.body?.cancel();
    throw new Error(`The connection to the origin failed with ${response.status}.`);
  }
  const rejection = [401, 403].includes(response.status) ? await injection.onRejected?.(response) : undefined;
  return { response, secrets: injection.secrets, rejection };
};
