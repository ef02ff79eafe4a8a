import { expect, test } from "vitest";
import { usePayments } from "../../../support/payments.ts";

const world = usePayments(
  (url) => `
gateway: acme
upstreams:
  shop:
    url: ${url}
    operations: { other: { match: "POST /{rest*}" } }
    graphql:
      path: /graphql
      operations:
        mutation.refund: { type: transfer_funds, target: body.input.order, amount: body.input.cents }
rules:
  - { id: reads, operations: ["shop.*"], types: [read], decision: ALLOW }
  - { id: writes, operations: [shop.mutation.refund, shop.mutation.wipe, shop.other], decision: ALLOW }
  - { id: large, operations: [shop.mutation.refund], when: amount > 5000, decision: REQUIRE_APPROVAL, approvers: { role: finance } }
  - { id: no-wipe, operations: [shop.mutation.wipe], decision: BLOCK }
budgets:
  - { id: daily, operations: [shop.mutation.refund], amount: 10000, per: 24h }
`,
);

const post = (json, path = "/graphql") => world.agent.send(`/proxy/shop${path}`, { json });
const refund = (cents) => `refund(input: {order: "o1", cents: ${cents}}) { id }`;

test.each([
  [undefined, { query: "{ orders { wipe } __typename }" }],
  [undefined, { query: `mutation { wipe: ${refund(1)} }`, variables: null, operationName: null }],
  [undefined, { query: "query A { orders } mutation B { wipe }", operationName: "A" }],
  [undefined, { query: `mutation($n: Int = 9000) { ${refund("$n")} }`, variables: { n: 1 } }],
  ["policy_blocked", { query: "query A { orders } mutation B { wipe }", operationName: "B" }],
  ["policy_blocked", { query: "mutation { refund: wipe }" }],
  ["policy_blocked", { query: `mutation { ${refund(1)} wipe }` }],
  [
    "policy_blocked",
    {
      query: "mutation { ...A } fragment A on Mutation { ...B } fragment B on Mutation { ...A ... { wipe } }",
    },
  ],
  ["policy_blocked", { query: "mutation { wipe @skip(if: true) }" }],
  ["policy_blocked", { query: "# query {\rmutation { wipe }" }],
  ["policy_blocked", { query: "mutation { unheardOf }" }],
  ["approval_pending", { query: `mutation { a: ${refund(1)} b: ${refund("9e3")} }` }],
  ["approval_pending", { query: `mutation($n: Int = 9000) { ${refund("$n")} }` }],
  [
    "approval_pending",
    { query: "mutation($i: In) { refund(input: $i) }", variables: { i: { cents: 9000 } } },
  ],
  ["budget_exceeded", { query: `mutation($n: Int) { ${refund("$n")} }` }],
  ["budget_exceeded", { query: `mutation { a: ${refund(4000)} b: ${refund(4000)} c: ${refund(4000)} }` }],
])("the decision is %s for %j", async (refusal, request) => {
  expect((await post(request)).refusal).toBe(refusal);
  expect(world.upstream.received.map(({ text }) => text)).toEqual(refusal ? [] : [JSON.stringify(request)]);
});

test.each([
  ["several operations", { query: "query A { orders } mutation B { wipe }" }],
  ["defined twice", { query: "query A { orders } mutation A { wipe }", operationName: "A" }],
  ["defined twice", { query: "mutation { refund(input: {cents: 1, cents: 9000}) }" }],
  ["defined twice", { query: "mutation { ...A } fragment A on M { refund } fragment A on M { wipe }" }],
  ["no fragment", { query: "mutation { ...A }" }],
  ["not defined", { query: `mutation { ${refund("$n")} }`, variables: { n: 1 } }],
  ["Syntax Error", { query: "mutation {" }],
  ["Subscriptions", { query: "subscription { orders }" }],
  ["batch", [{ query: "{ orders }" }, { query: "mutation { wipe }" }]],
  ['"variables"', { query: "{ orders }", variables: '{"n":1}' }],
  ['"Query"', { query: "{ orders }", Query: "mutation { wipe }" }],
  ["persistedQuery", { query: "{ orders }", extensions: { persistedQuery: { sha256Hash: "a" } } }],
  ["100 root fields", { query: `{ ${"orders ".repeat(101)} }` }],
  ["not accepted", { query: `{ orders(a: ${"[".repeat(200)}${"]".repeat(200)}) }` }],
  [
    "100000 values",
    { query: `query($a: A) { orders(a: [${"$a ".repeat(200)}]) }`, variables: { a: Array(1000).fill(1) } },
  ],
])("a request is refused, saying %s", async (words, request) => {
  const { refusal, json } = await post(request);
  expect([refusal, json.detail, world.upstream.received]).toEqual([
    "bad_request",
    expect.stringContaining(words),
    [],
  ]);
});

test("a document nested past the parser's stack is a bad request, and no fault", async () => {
  expect((await post({ query: `{ orders(a: ${"[".repeat(19_000)}` })).refusal).toBe("bad_request");
});

test("no other spelling of the endpoint takes a document past its rules", async () => {
  for (const path of ["/graphql/", "/GraphQL", "/graphql;a", "/graphql?query=mutation%7Bwipe%7D"])
    expect((await post({ query: "{ orders }" }, path)).refusal, path).toBe("ambiguous_request");
  expect(world.upstream.received).toEqual([]);
});

test("a GET may query and may not mutate", async () => {
  const get = (fields) => world.agent.send(`/proxy/shop/graphql?${new URLSearchParams(fields)}`);
  expect((await get({ query: "query($n: Int) { orders(first: $n) }", variables: '{"n":1}' })).status).toBe(
    200,
  );
  expect((await get({ query: `mutation { ${refund(1)} }` })).refusal).toBe("bad_request");
  expect(world.upstream.received).toHaveLength(1);
});

test("an approval names the deciding field, and holds for those variables alone", async () => {
  const send = (n) =>
    post({ query: `mutation($n: Int) { a: ${refund(1)} b: ${refund("$n")} }`, variables: { n } });
  const id = (await send(6000)).json.error.action_id;
  expect(await world.finance.action(id)).toMatchObject({
    operation: "shop.mutation.refund",
    target: "o1",
    amount: "6000",
  });
  await world.finance.approve(id);
  expect([(await send(6001)).status, (await send(6000)).status, world.upstream.received.length]).toEqual([
    428, 200, 1,
  ]);
});

test.each([
  ["failed", { data: { orders: null }, errors: [{ message: "No." }] }],
  ["succeeded", { data: { orders: [], more: null }, errors: [{ message: "No." }] }],
])("a 200 has %s with %j", async (status, body) => {
  world.upstream.respond = (_, response) => response.end(JSON.stringify(body));
  expect((await world.agent.receipt((await post({ query: "{ orders }" })).receiptId)).execution_status).toBe(
    status,
  );
});

const failure = (...path) => ({ message: "No.", ...(path.length > 0 && { path }) });
const both = `a: ${refund(1)} b: ${refund(2)}`;

test.each([
  ["failed", refund(1), { errors: [failure()] }],
  ["failed", refund(1), { errors: [failure("mutation", "refund", "id")] }],
  ["failed", refund(1), { data: { refund: null }, errors: [failure("refund")] }],
  ["failed", both, { data: { a: null, b: null }, errors: [failure("a"), failure("b")] }],
  ["unknown", refund(1), { data: { refund: null }, errors: [failure("refund", "id")] }],
  ["unknown", both, { data: null, errors: [failure("b")] }],
  ["unknown", both, { data: null, errors: [failure()] }],
])("a mutation with no data has %s for %s and %j", async (status, fields, body) => {
  world.upstream.respond = (_, response) => response.end(JSON.stringify(body));
  const { receiptId } = await post({ query: `mutation { ${fields} }` });
  expect((await world.agent.receipt(receiptId)).execution_status).toBe(status);
});
