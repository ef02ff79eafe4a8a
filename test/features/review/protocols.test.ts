import { expect, test } from "vitest";
import { useReviews } from "./world.ts";

const world = useReviews(
  (url) => `
gateway: acme
upstreams:
  tools:
    protocol: mcp
    url: ${url}/mcp
    operations:
      credit: { type: transfer_funds, amount: body.cents, fields: { cents: integer } }
  graph:
    url: ${url}
    graphql: { path: /graphql, operations: { mutation.pay: { amount: body.cents, target: body.to } } }
  hub: { preset: github, url: "${url}", credential: { type: bearer, secret: UPSTREAM_PAY } }
  watched: { url: "${url}", mode: observe }
risk: { amounts: { transfer_funds: [{ over: 49.99, add: 5 }] } }
rules:
  - &base { id: all, operations: ["tools.*", "graph.*"], decision: allow }
  - { <<: *base, id: large, when: amount > 50, decision: REQUIRE_APPROVAL, standing: { calls: 2, for: 1h } }
  - { id: reviews, operations: [hub.pulls.createReview], decision: REQUIRE_APPROVAL }
  - { id: writes, operations: ["hub.repos.*"], types: [write], decision: REQUIRE_APPROVAL }
  - { id: trial, operations: ["tools.*"], decision: BLOCK, shadow: true }
`,
);

const posted = (upstream, path, body) => ({
  upstream,
  method: "POST",
  path,
  headers: { "content-type": "application/json", accept: "application/json, text/event-stream" },
  body: JSON.stringify(body),
});
const call = (method, params) => posted("tools", "", { jsonrpc: "2.0", id: 1, method, params });

test.each([
  ["an MCP tool", call("tools/call", { name: "credit", arguments: { cents: "90" } }), "REQUIRE_APPROVAL"],
  ["an undeclared MCP tool", call("tools/call", { name: "other" }), "ALLOW"],
  ["an MCP resource", call("resources/read", { uri: "file:///a" }), "ALLOW"],
  [
    "a GraphQL document with two fields",
    posted("graph", "/graphql", {
      query: 'mutation { a: pay(to: "x", cents: 1) b: pay(to: "y", cents: 99) }',
    }),
    "REQUIRE_APPROVAL",
  ],
  [
    "a preset's operation under its old name",
    posted("hub", "/repos/a/b/pulls/1/reviews", { event: "APPROVE" }),
    "REQUIRE_APPROVAL",
  ],
  [
    "a preset's operation under its old type",
    posted("hub", "/repos/a/b/statuses/c", { state: "success" }),
    "REQUIRE_APPROVAL",
  ],
  ["an observed upstream", posted("watched", "/anything", {}), "ALLOW"],
])("the assessment recomputes for %s", async (_, request, decision) => {
  const action = await world.agent.must("POST", "/actions", { request });
  expect(action.decision).toBe(decision);
  expect(await world.reviewOf(action)).toMatchObject({
    result: "ELIGIBLE_FOR_HUMAN_DECISION",
    controls: { assessment: { status: "PASS" } },
  });
});
