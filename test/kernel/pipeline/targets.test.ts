import { expect, test } from "vitest";
import { usePayments } from "../../support/payments.ts";
import { post, toolCall } from "../protocols/mcp/support/wire.ts";

const world = usePayments(
  (url) => `
gateway: acme
upstreams:
  api:
    url: ${url}
    operations:
      exact: { match: POST /exact, target: body.id }
      folded: { match: POST /folded, target: body.id, target_ignores_case: true }
      path: { match: "POST /path/{id}", target: path.id }
      ruled: { match: POST /ruled, target: body.id, target_ignores_case: true }
      free: { match: POST /free, target: body.id }
  tools:
    protocol: mcp
    url: ${url}/mcp
    operations:
      folded: { target: body.id, target_ignores_case: true }
rules:
  - { id: anything, operations: ["*"], decision: ALLOW }
  - { id: vip, operations: [api.ruled], when: target == "ch_vip", decision: BLOCK }
budgets:
  - { id: once, operations: [api.exact, api.path, "*.folded"], by: target, calls: 1, per: 24h }
`,
);
const call = (name, id) => world.agent.send(`/proxy/api/${name}`, { json: { id } });
const tool = (id) => post(world.agent, "tools", toolCall("folded", { id }));
const sentIds = () => world.upstream.received.map(({ text }) => JSON.parse(text).id);

test.each([" ", "\t", "\n", "\0", "\u00a0", "\u200b", "\u3000", "\ufeff"])(
  "a target that a budget or a rule goes by may not begin or end with %j",
  async (space) => {
    for (const id of [`ch_vip${space}`, `${space}ch_vip`]) {
      const replies = [await call("exact", id), await call("ruled", id), await tool(id)];
      expect(replies.map(({ refusal }) => refusal)).toEqual(Array(3).fill("ambiguous_request"));
    }
    expect(world.upstream.received).toEqual([]);
  },
);

test("nor may one in the path", async () => {
  expect([(await call("path/ch_a%20")).refusal, world.upstream.received]).toEqual(["ambiguous_request", []]);
});

test("white space inside a target, or around one that nothing goes by, is forwarded", async () => {
  await call("exact", "ch a");
  await call("free", " ch_a ");
  expect(sentIds()).toEqual(["ch a", " ch_a "]);
});

test("targets that differ by case have an account each, unless the operation ignores case", async () => {
  for (const id of ["CH_A", "ch_a"]) await call("exact", id);
  const replies = [await call("folded", "CH_B"), await call("folded", "ch_b"), await tool("Ch_B")];
  expect(replies.map(({ refusal }) => refusal)).toEqual([undefined, "budget_exceeded", "budget_exceeded"]);
  expect(sentIds()).toEqual(["CH_A", "ch_a", "CH_B"]);
});

test("a rule sees such a target in lower case", async () => {
  expect([(await call("ruled", "CH_VIP")).refusal, world.upstream.received]).toEqual(["policy_blocked", []]);
});
