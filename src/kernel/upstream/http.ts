import { isWrite } from "../model/kill.ts";
import { destinationOf } from "../model/policy/destination.ts";
import { isRefusal } from "../model/refusal.ts";
import { ASSERTION_HEADER } from "../model/token/assertion.ts";
import { inspectableEncodings } from "../protocols/http/encoding.ts";
import type { Adapter, Outbound } from "./adapter.ts";
import { assertionFor } from "./assertion.ts";
import { bindingOf } from "./binding.ts";
import { injectionFor, NO_CREDENTIAL } from "./credentials.ts";

/**
 * workerd sends a bodiless DELETE or PUT a second time when a reused connection drops, also with
 * `Content-Length: 0`. It cannot resend a stream of unknown length, so such a write goes out as one.
 */
function bodyOf({ upstream, request: { method, body }, description }: Outbound): BodyInit | null {
  if (body.byteLength > 0) return body;
  const isResent = method === "DELETE" || method === "PUT" || method === "OPTIONS";
  const writes = description.subjects.some(({ type }) => isWrite(type));
  const isChunked = isResent && writes && upstream.settings.empty_writes === "chunked";
  return isChunked ? new ReadableStream({ pull: (controller) => controller.close() }) : null;
}

/** Sends over the network, or through the upstream's service binding if it has one. */
export const sendHttp: Adapter = async (outbound) => {
  const { isolate, upstream, request, description, agent, signal } = outbound;
  const service = bindingOf(outbound, "fetch");
  if (isRefusal(service)) return service;
  const { baseUrl, takesCredential } = destinationOf(upstream, description.subjects[0].operation);
  const injection = takesCredential ? await injectionFor(isolate, upstream, agent) : NO_CREDENTIAL;
  if (isRefusal(injection)) return injection;

  const query = [request.query, injection.query].filter(Boolean).join("&");
  const url = new URL(`${baseUrl}${request.path}${query && "?"}${query}`);
  const headers = { ...request.passed, ...request.bound, ...injection.headers };
  if (headers["accept-encoding"])
    headers["accept-encoding"] = inspectableEncodings(headers["accept-encoding"]);
  if (upstream.settings.assertion) headers[ASSERTION_HEADER] = assertionFor(outbound, url, headers);
  const init: RequestInit = {
    method: request.method,
    headers,
    body: bodyOf(outbound),
    redirect: "manual",
    encodeResponseBody: "manual",
    signal,
  };
  const response = await (service.binding ? service.binding.fetch(url.href, init) : fetch(url.href, init));
  if (response.status === 401) injection.onRejected?.();
  return { response, secrets: injection.secrets };
};
