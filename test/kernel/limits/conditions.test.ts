import { expect, test } from "vitest";
import { usePayments } from "../../support/payments.ts";

const CONDITIONS = {
  contains: "body.words.exists(w, body.text.contains(w))",
  index: "body.words.exists(w, body.text.indexOf(w) >= 0)",
  lower: "body.words.exists(w, body.text.lowerAscii() == w)",
  matches: 'body.words.exists(w, body.text.matches("z$"))',
  joined: 'body.words.exists(w, body.text + w == "z")',
  size: "body.words.exists(w, size(body.text) == 0)",
  split: 'body.words.exists(w, w in body.text.split(" "))',
  map: "body.items.map(i, i.n * 2)[7999] == 15998",
  filter: "size(body.items.filter(i, i.n >= 1)) == 7999",
  chain: "body.items.map(i, i.n >= 4000, i.n).exists(n, n == 7999)",
  nested: "body.rows.map(row, row.map(n, n + 1)) == [[2, 3], [], [4]]",
  loop: "body.list.exists(n, n == 1)",
};

// Each operation is allowed, unless its condition holds or errors.
const world = usePayments((url) =>
  JSON.stringify({
    gateway: "acme",
    upstreams: {
      api: {
        url,
        operations: Object.fromEntries(
          Object.keys(CONDITIONS).map((name) => [name, { match: `POST /${name}` }]),
        ),
      },
    },
    rules: [
      { id: "anything", operations: ["*"], decision: "ALLOW" },
      ...Object.entries(CONDITIONS).map(([id, when]) => ({
        id,
        when,
        operations: [`api.${id}`],
        decision: "BLOCK",
        message: "It holds.",
      })),
    ],
  }),
);
const call = (name, json, agent = world.agent) => agent.send(`/proxy/api/${name}`, { json });
const blocked = (words) => ({ refusal: "policy_blocked", text: expect.stringContaining(words) });

test.each(["contains", "index", "lower", "matches", "joined", "size", "split"])(
  "few turns over a long text reach the work limit, and over a short one do not: %s",
  async (name) => {
    const words = Array.from({ length: 500 }, (_, index) => `w${index}`);
    expect(await call(name, { words, text: "a".repeat(200_000) })).toMatchObject(
      blocked("more than 20000 steps"),
    );
    expect(world.upstream.received).toEqual([]);
    expect((await call(name, { words, text: "a".repeat(200) })).status).toBe(200);
  },
);

test.each(["map", "filter", "chain"])(
  "a list of 8,000 items is judged by what is in it: %s",
  async (name) => {
    const items = Array.from({ length: 8000 }, (_, n) => ({ n }));
    expect(await call(name, { items })).toMatchObject(blocked("It holds."));
    expect((await call(name, { items: items.with(7999, { n: 0 }) })).status).toBe(200);
    expect(world.upstream.received).toHaveLength(1);
  },
);

test("a map inside a map starts each list afresh, on every call", async () => {
  for (const _ of [1, 2])
    expect(await call("nested", { rows: [[1, 2], [], [3]] })).toMatchObject(blocked("It holds."));
  expect((await call("nested", { rows: [[1], [2], [3]] })).status).toBe(200);
});

test("an agent that has used its share of steps is refused alone, told the rate, and passes once it has waited", async () => {
  const list = Array(19_000).fill(0);
  const neighbour = await world.gateway.agent();
  let [passed, reply] = [0, await call("loop", { list })];
  for (; reply.status === 200 && passed < 1000; passed++) reply = await call("loop", { list });
  expect(reply).toMatchObject({
    status: 429,
    refusal: "rate_limited",
    text: expect.stringContaining("100000 steps"),
  });
  // A million steps at once, at a little over 19,000 a call.
  expect(passed).toBeGreaterThanOrEqual(50);
  expect(world.upstream.received).toHaveLength(passed);
  expect(await world.agent.receipt(reply.receiptId)).toMatchObject({ refusal: "rate_limited" });
  expect((await call("loop", { list }, neighbour)).status).toBe(200);
  await world.gateway.advanceClock(1000);
  expect((await call("loop", { list })).status).toBe(200);
});
