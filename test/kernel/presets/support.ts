import { describeHttp } from "../../../src/kernel/protocols/http/describe.ts";
import { loadPolicy } from "../../support/policy.ts";

/** A policy with one upstream, `up`. */
export const load = (upstream, more = "") =>
  loadPolicy(`gateway: acme\nupstreams:\n  up: ${upstream}\n${more}`);

/** Describes a request. A body that is text is a form, and any other is JSON. */
export function read(policy, line, body = "") {
  const [method, url] = line.split(" ");
  const [path, query = ""] = url.split("?");
  const type = typeof body === "string" ? "application/x-www-form-urlencoded" : "application/json";
  const bytes = Buffer.from(typeof body === "string" ? body : JSON.stringify(body));
  const request = {
    upstream: "up",
    method,
    path,
    query,
    bound: { "content-type": type },
    passed: {},
    body: bytes,
  };
  return describeHttp(policy, policy.upstreams.get("up"), request);
}

export const mutation = (name) => [
  "POST /graphql",
  { query: `mutation { ${name}(input: {}) { clientMutationId } }` },
];
