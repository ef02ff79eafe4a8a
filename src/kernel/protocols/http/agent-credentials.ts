import { Buffer } from "node:buffer";
import type { UpstreamRequest } from "../../model/action/action.ts";
import { credentialNames } from "../../model/policy/destination.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";
import { presentedKey } from "./caller-key.ts";
import { dialectOf } from "./dialect.ts";
import { readMultipart, writeMultipart } from "./multipart.ts";

/** Takes named pairs out of a query or a form, and leaves every other byte as it was. */
export function withoutPairs(form: string, names: string[]): string {
  if (names.length === 0) return form;
  const isKept = (pair: string): boolean => !names.some((name) => new URLSearchParams(pair).has(name));
  return form.split("&").filter(isKept).join("&");
}

function bodyWithout(request: UpstreamRequest, name: string): Uint8Array {
  const { body, bound } = request;
  const multipart = readMultipart(request);
  if (multipart && !isRefusal(multipart)) {
    const parts = multipart.parts.filter((part) => part.name !== name);
    return parts.length < multipart.parts.length ? writeMultipart({ ...multipart, parts }) : body;
  }
  if (!/^application\/x-www-form-urlencoded/i.test(bound["content-type"] ?? "") || bound["content-encoding"])
    return body;
  return new Uint8Array(Buffer.from(withoutPairs(Buffer.from(body).toString("latin1"), [name]), "latin1"));
}

/** Drops the fields in which an SDK sends its key, before anything is digested or stored. */
export function withoutCredentials(upstream: Upstream, request: UpstreamRequest): UpstreamRequest {
  const names = credentialNames(upstream.settings, "query");
  if (dialectOf(upstream) !== "slack") return { ...request, query: withoutPairs(request.query, names) };
  return {
    ...request,
    query: withoutPairs(request.query, [...names, "token"]),
    body: bodyWithout(request, "token"),
  };
}

/** Refuses a request that would still hand the agent's key to the upstream. */
function keyLeak({ path, query, bound, passed, body }: UpstreamRequest, key: string): Refusal | null {
  const leaks =
    [path, query, ...Object.values(bound), ...Object.values(passed)].some((text) => text.includes(key)) ||
    Buffer.from(body.buffer, body.byteOffset, body.byteLength).includes(key);
  return leaks
    ? refuse("bad_request", "The request holds the agent's Countersign key outside its Authorization header.")
    : null;
}

/** The same, for the key that these headers present. */
export function presentedKeyLeak(request: UpstreamRequest, headers: Headers): Refusal | null {
  const key = presentedKey(headers);
  return isRefusal(key) ? key : keyLeak(request, key);
}
