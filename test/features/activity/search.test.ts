import { expect, test } from "vitest";
import { countersign } from "../../support/cli.ts";
import { createIssuer } from "../../support/issuer.ts";
import { paymentsPolicy, refund, refundRequest, usePayments } from "../../support/payments.ts";
import { d1, failIndex, foundIds, indexed, search, settled, shardOfReceipt } from "./support.ts";

const issuer = await createIssuer();
const world = usePayments((url) => paymentsPolicy(url, { more: `issuers: [${issuer.entry}]` }));
const found = (query) => foundIds(world.gateway, query);
const refunded = async (amount, charge, agent = world.agent) =>
  (await settled(agent, refund(agent, amount, { charge }))).receiptId;
const totals = async () => {
  await indexed(world.gateway);
  const query =
    "SELECT total(allowed) allowed, total(waiting) waiting, total(blocked) blocked FROM call_counts";
  return (await d1(world.gateway, query))[0];
};

test("a receipt can be found without anyone asking for it to be indexed, whole and as signed", async () => {
  const id = await refunded(100, "ch_whole");
  const items = async () => (await search(world.finance, { agent: world.agent.id })).json;
  await expect.poll(items).toEqual({ items: [await world.agent.receipt(id)], next: null });
});

test("a call that the policy or an outside token allows has no row of its own", async () => {
  const { agent, gateway } = world;
  const headers = { "countersign-token": await issuer.sign(agent.id, refundRequest(9000)) };
  const allowed = await refunded(100, "ch_1");
  const { receiptId } = await settled(agent, refund(agent, 9000, { headers }));
  expect(await found({ agent: agent.id, outcome: "succeeded" })).toEqual([receiptId, allowed]);
  expect(await d1(gateway, "SELECT * FROM receipts WHERE requester = ?", agent.id)).toEqual([]);
});

test("each filter finds its receipts, newest first, and filters combine", async () => {
  const agent = world.agent.id;
  const allowed = await refunded(100, "ch_a");
  const waiting = await refunded(9000, "ch_b");
  const read = (await settled(world.agent, world.agent.send("/proxy/pay/v1/charges/ch_a"))).receiptId;
  const blocked = (await world.agent.send("/proxy/pay/v1/accounts/a1", { method: "DELETE" })).receiptId;
  const granted = (await world.agent.api("POST", "/actions", { request: refundRequest(5) })).receiptId;
  world.upstream.respond = (_received, response) => response.writeHead(402).end();
  const failed = await refunded(200, "ch_c");
  const others = await refunded(100, "ch_a", await world.gateway.agent());

  expect(await found({ agent })).toEqual([failed, granted, blocked, read, waiting, allowed]);
  expect(await found({ target: "ch_a" })).toEqual([others, read, allowed]);
  expect(await found({ target: "ch_a", agent, operation: "pay.refund" })).toEqual([allowed]);
  expect(await found({ operation: "pay.close" })).toEqual([blocked]);
  expect(await found({ agent, operation: "pay.c*" })).toEqual([blocked, read]);
  const outcomes = { succeeded: [read, allowed], waiting: [waiting], blocked: [blocked], failed: [failed] };
  for (const [outcome, ids] of Object.entries({ ...outcomes, granted: [granted] }))
    expect(await found({ agent, outcome })).toEqual(ids);

  const { recorded_at } = await world.agent.receipt(blocked);
  expect(await found({ agent, since: recorded_at })).toEqual([failed, granted, blocked]);
  expect(await found({ agent, until: recorded_at })).toEqual([read, waiting, allowed]);
  expect(await found({ agent, since: "1h", until: "2999-01-01" })).toHaveLength(6);
  expect(await found({ agent, until: "1h" })).toEqual([]);
});

test("pages run through every ledger, Control's too, with nothing missed or repeated", async () => {
  await Promise.all(Array.from({ length: 12 }, (_, index) => refunded(index + 1, "ch_page")));
  await indexed(world.gateway);
  const seen = [];
  for (let cursor = ""; cursor !== null; ) {
    const { items, next } = (await search(world.finance, { limit: 7, cursor })).json;
    seen.push(...items);
    cursor = next;
  }
  const { receipts } = await world.gateway.ledger();
  expect(seen.map(({ id }) => id).sort()).toEqual(receipts.map(({ id }) => id).sort());
  const times = seen.map(({ recorded_at }) => recorded_at);
  expect(times).toEqual(times.toSorted().reverse());
  expect(await found({ operation: "gate.policy.activate", outcome: "change" })).toHaveLength(1);
});

test("a target is found by its exact text, however odd or long", async () => {
  const long = "x".repeat(2000);
  const targets = [
    "' OR 1=1 --",
    "%",
    'a"\\b',
    "Ünï😀\u202e",
    "007",
    "7",
    "a\0b",
    "a",
    `${long}1`,
    `${long}2`,
  ];
  const ids = [];
  for (const target of targets) ids.push(await refunded(1, target));
  for (const [index, target] of targets.entries()) expect(await found({ target })).toEqual([ids[index]]);
});

test.each([
  [{ since: "2026-01-31T09:00:00" }, "since: must be a time with its zone"],
  [{ until: "2026-02-30" }, "until: must be a time"],
  [{ since: "2026-02-02", until: "2026-02-01" }, "before it begins"],
  [{ outcome: "allowed" }, "succeeded"],
  [{ operation: "*.refund" }, "* only at its end"],
  [{ cursor: "later" }, "cursor"],
  [{ agnet: "bot" }, "agnet"],
])("the search %o is refused with its cause", async (query, cause) => {
  const reply = await search(world.finance, query);
  expect([reply.refusal, reply.json.detail]).toEqual(["bad_request", expect.stringContaining(cause)]);
});

test("an agent cannot search, and only an admin can rebuild", async () => {
  expect((await search(world.agent, {})).refusal).toBe("forbidden");
  expect((await world.finance.api("POST", "/index/rebuild")).refusal).toBe("forbidden");
});

test("the CLI lists what a filter finds", async () => {
  const id = await refunded(9000, "ch_cli");
  await indexed(world.gateway);
  const { stdout } = await countersign(["receipts", "list", "--target", "ch_cli", "--since", "1h"], world);
  expect(stdout.trimEnd().split("\n")).toEqual([
    expect.stringMatching(/^RECORDED/),
    expect.stringMatching(`${id} +${world.agent.id} +pay.refund +waiting`),
  ]);
});

test("while D1 fails, calls, approvals and kills go on, and the backlog drains afterwards", async () => {
  const { gateway, agent } = world;
  const before = await totals();
  const mend = await failIndex(gateway);
  const allowed = await refunded(100, "ch_down");
  const waiting = await refund(agent, 9000, { charge: "ch_down" });
  await world.finance.approve(waiting.json.error.action_id);
  const approved = await refunded(9000, "ch_down");
  const kill = await gateway.admin.must("POST", "/kills", { scope: `agent:${agent.id}`, reason: "Drill" });
  const killed = await refunded(100, "ch_down");
  await gateway.runAlarm(shardOfReceipt(allowed));
  expect(world.upstream.received.map(({ text }) => JSON.parse(text).amount)).toEqual([100, 9000]);
  expect((await search(world.finance, {})).json.detail).toContain("search index (D1) did not answer");

  await mend();
  expect(await found({ agent: agent.id })).toEqual([killed, approved, waiting.receiptId, allowed]);
  expect((await search(world.finance, { operation: "gate.kill" })).json.items[0].details.kill_id).toBe(
    kill.id,
  );
  expect(await totals()).toEqual({
    allowed: before.allowed + 2,
    waiting: before.waiting + 1,
    blocked: before.blocked + 1,
  });
});

test("a batch that is sent again, because D1's answer was lost, counts no call twice", async () => {
  const shard = shardOfReceipt(await refunded(100, "ch_twice"));
  const before = await totals();
  await world.gateway.runSql(shard, "UPDATE meta SET doc = doc - 1 WHERE name = 'indexed_entries'");
  await refunded(100, "ch_twice");
  expect(await totals()).toEqual({ ...before, allowed: before.allowed + 1 });
  expect(await found({ target: "ch_twice" })).toHaveLength(2);
});

test("a forged row in the index yields no receipt, and a rebuild restores exactly what was there", async () => {
  const { gateway } = world;
  const packed = await refunded(100, "ch_lost");
  await refunded(9000, "ch_lost");
  const counts = await totals();
  const rows = async () => [
    await d1(gateway, "SELECT * FROM receipts WHERE operation <> 'gate.index.rebuild' ORDER BY id"),
    await d1(gateway, "SELECT pack_key, first_at, last_at, calls FROM receipt_packs ORDER BY pack_key"),
  ];
  const before = await rows();
  await d1(gateway, "UPDATE receipts SET id = id || 'x', at = at + 1 WHERE target = 'ch_lost'");
  await d1(gateway, "UPDATE receipt_packs SET calls = replace(calls, ?1, ?1 || 'x')", packed);
  await d1(gateway, "UPDATE call_counts SET allowed = 999");
  expect(await found({ target: "ch_lost" })).toEqual([]);

  const rebuilt = await countersign(["index", "rebuild"], world);
  expect([rebuilt.code, rebuilt.stderr]).toEqual([0, expect.stringMatching(/Indexed (\d+) of \1 entries/)]);
  expect(await rows()).toEqual(before);
  expect(await totals()).toEqual(counts);
  expect(await found({ operation: "gate.index.rebuild", outcome: "change" })).toHaveLength(1);
});

test("a rebuild deletes no more rows in one statement than D1 has time for, and outlives a crash", async () => {
  const { gateway } = world;
  const counts = await totals();
  const forged = async () =>
    (await d1(gateway, "SELECT count(*) AS count FROM receipts WHERE home = 'forged'"))[0].count;
  await d1(
    gateway,
    `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12000)
    INSERT INTO receipts (at, home, position, id, requester, outcome) SELECT ?, 'forged', i, i, 'x', 'failed' FROM n`,
    Date.now(),
  );
  await d1(
    gateway,
    `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 250)
    INSERT INTO receipt_packs SELECT i, 'forged', ?1, ?1, '', '', '{}' FROM n`,
    Date.now(),
  );
  // Stands in for D1's 30 s: the statement that comes to the 6,000th row fails, and is rolled back.
  await d1(
    gateway,
    "CREATE TRIGGER slow BEFORE DELETE ON receipts WHEN old.home = 'forged' AND old.position = 6000 BEGIN SELECT raise(ABORT, 'out of time'); END",
  );
  await gateway.admin.must("POST", "/index/rebuild");
  await expect.poll(() => gateway.logs.join()).toMatch(/"fault".*job.rebuildIndex.*out of time/);
  expect(await forged()).toBeLessThan(12_000);
  expect((await gateway.admin.must("GET", "/index")).items[0]).toMatchObject({ indexed: 0, emptying: true });

  await gateway.restart();
  await d1(gateway, "DROP TRIGGER slow");
  expect([await totals(), await forged()]).toEqual([counts, 0]);
  expect(await d1(gateway, "SELECT * FROM receipt_packs WHERE home = 'forged'")).toEqual([]);
});
