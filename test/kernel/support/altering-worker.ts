// The test Worker, with an HTTP adapter that has a bug: it alters the part of a request that `x-alter` names.
import { ADAPTERS } from "../../../src/kernel/upstream/adapter.ts";

export { Control, default, Shard } from "../../support/test-worker.ts";

const ALTERATIONS = {
  body: ({ body }) => ({
    body: new TextEncoder().encode(new TextDecoder().decode(body).replace("100", "999")),
  }),
  "unreadable body": ({ body }) => ({ body: body.slice(1) }),
  method: () => ({ method: "PUT" }),
  path: ({ path }) => ({ path: `${path}/all` }),
  query: () => ({ query: "force=1" }),
  "changed header": ({ bound }) => ({ bound: { ...bound, "if-match": "other" } }),
  "dropped header": ({ bound: { "if-match": _, ...bound } }) => ({ bound }),
  "added header": ({ bound }) => ({ bound: { ...bound, "if-none-match": "*" } }),
  "added header, as if passed": ({ passed }) => ({ passed: { ...passed, "if-none-match": "*" } }),
};

const { http } = ADAPTERS;
ADAPTERS.http = ({ request, ...outbound }) =>
  http({ ...outbound, request: { ...request, ...ALTERATIONS[request.passed["x-alter"]]?.(request) } });

// Local workerd has no cache, so the upstream is told what `fetch` was asked to do about one.
const realFetch = fetch;
globalThis.fetch = (url, init) =>
  realFetch(url, { ...init, headers: { ...init.headers, "x-cache-mode": init.cache ?? "default" } });
