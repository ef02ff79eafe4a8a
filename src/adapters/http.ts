import type { UpstreamRequest } from "../core/action/action.ts";
import { isWrite } from "../core/kill.ts";
import { isRefusal } from "../core/refusal.ts";
import type { Adapter } from "./adapter.ts";
import { injectionFor } from "./credentials.ts";

/**
 * workerd sends a bodiless DELETE or PUT a second time when a reused connection drops. It cannot
 * resend a stream, so such a write goes out as an empty one.
 */
function bodyOf({ method, body }: UpstreamRequest, writes: boolean): BodyInit | null {
  if (body.byteLength > 0) return body;
  const isResent = method === "DELETE" || method === "PUT" || method === "OPTIONS";
  return writes && isResent ? new ReadableStream({ pull: (controller) => controller.close() }) : null;
}

export const sendHttp: Adapter = async ({ env, upstream, request, description, signal }) => {
  const injection = injectionFor(env, upstream.settings.credential);
  if (isRefusal(injection)) return injection;
  const writes = description.subjects.some(({ type }) => isWrite(type));
  const response = await fetch(`${upstream.baseUrl}${request.path}${request.query && "?"}${request.query}`, {
    method: request.method,
    headers: { ...request.passed, ...request.bound, ...injection.headers },
    body: bodyOf(request, writes),
    redirect: "manual",
    encodeResponseBody: "manual",
    signal,
  });
  return { response, secrets: injection.secrets };
};
