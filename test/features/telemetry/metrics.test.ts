import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { MINUTE } from "../../../src/kernel/model/time.ts";
import { paymentsPolicy, refund, usePayments } from "../../support/payments.ts";
import { d1, indexed, runAlarmJobs, settled, shardOfReceipt } from "../activity/support.ts";
import { loadPromtool } from "./programs.ts";
import { scrape } from "./support.ts";

const more = `budgets:
  - { id: daily, operations: [pay.refund], amount: 10000, per: 24h }
  - { id: files, operations: [pay.files], calls: 2, per: 1h, shared: true }`;
const world = usePayments((url) => paymentsPolicy(url, { more }));
const values = async () => (await scrape(world.gateway.admin)).values;
const calls = (decision, outcome, upstream = "pay") =>
  `calls_total{upstream="${upstream}",decision="${decision}",outcome="${outcome}"}`;
const read = (agent = world.agent) => agent.send("/proxy/pay/v1/charges/ch_1");
let promtool = null;

/** By how much the series that match have changed over the work. */
async function changes(pattern, work) {
  const before = await values();
  await work();
  const changed = Object.entries(await values()).map(([series, value]) => [
    series,
    value - (before[series] ?? 0),
  ]);
  return Object.fromEntries(changed.filter(([series, change]) => pattern.test(series) && change !== 0));
}

beforeAll(async () => {
  promtool = await loadPromtool();
}, 600_000);

test("the first scrape counts the calls so far, of every shard, and promtool finds no fault in it", async () => {
  const { agent, gateway, finance, upstream } = world;
  const keyed = () => refund(agent, 100, { headers: { "idempotency-key": "k" } });
  for (let other = 0; other < 4; other++) await read(await gateway.agent());
  await keyed();
  await keyed();
  await finance.approve((await refund(agent, 9000)).json.error.action_id);
  await refund(agent, 9000);
  await refund(agent, 2000);
  await agent.send("/proxy/pay/v1/accounts/1", { method: "DELETE" });
  upstream.respond = (_received, response) => response.writeHead(404).end();
  await read();
  const { text, values } = await scrape(gateway.admin);
  expect(
    Object.fromEntries(Object.entries(values).filter(([series]) => /^calls_total|_count/.test(series))),
  ).toEqual({
    [calls("ALLOW", "succeeded")]: 5,
    [calls("ALLOW", "replayed")]: 1,
    [calls("ALLOW", "failed")]: 1,
    [calls("ALLOW", "unknown")]: 0,
    [calls("ALLOW", "budget_exceeded")]: 1,
    [calls("REQUIRE_APPROVAL", "approval_pending")]: 1,
    [calls("REQUIRE_APPROVAL", "succeeded")]: 1,
    [calls("BLOCK", "policy_blocked")]: 1,
    // Without `telemetry`, an approved call's arrival is not recorded.
    'gate_duration_seconds_count{upstream="pay"}': 10,
    'upstream_duration_seconds_count{upstream="pay"}': 7,
  });
  expect(promtool(["check", "metrics"], text)).toBe("");
  expect(() => promtool(["check", "metrics"], text.replaceAll("calls_total", "calls"))).toThrow();
});

test("the alerts in the docs are valid, and name metrics that exist", async () => {
  const page = readFileSync(join(import.meta.dirname, "../../../docs/telemetry.md"), "utf8");
  const [config, rules] = ["scrape_configs", "groups"].map(
    (key) => new RegExp(`^${key}:[^\`]*`, "m").exec(page)[0],
  );
  for (const [kind, text, ...flags] of [
    ["config", config, "--syntax-only"],
    ["rules", rules],
  ]) {
    writeFileSync(join(world.gateway.dir, kind), text);
    expect(promtool(["check", kind, ...flags, join(world.gateway.dir, kind)])).toContain("SUCCESS");
  }
  const served = [...(await scrape(world.gateway.admin)).text.matchAll(/^# TYPE (\S+)/gm)].map(
    ([, name]) => name,
  );
  expect(new Set(page.match(/countersign_\w+/g))).toEqual(new Set(served));
});

test("the time upstream is not the gate's", async () => {
  world.upstream.respond = (_received, response) =>
    world.gateway.advanceClock(20_000).then(() => response.end());
  expect(await changes(/le="(10|\+Inf)"/, read)).toEqual({
    'gate_duration_seconds_bucket{upstream="pay",le="10"}': 1,
    'gate_duration_seconds_bucket{upstream="pay",le="+Inf"}': 1,
    'upstream_duration_seconds_bucket{upstream="pay",le="+Inf"}': 1,
  });
});

test("waiting actions, budgets, kills, backlog and sizes are as they stand", async () => {
  const { agent, gateway } = world;
  await refund(agent, 6000);
  await refund(agent, 7000);
  for (let call = 0; call < 2; call++) await agent.send("/proxy/pay/files/a");
  await gateway.advanceClock(10 * MINUTE);
  await indexed(gateway);
  await d1(gateway, "ALTER TABLE indexed_ledgers RENAME TO out_of_order");
  await gateway.admin.must("POST", "/kills", {
    scope: `agent:${(await gateway.agent()).id}`,
    reason: "Test.",
  });
  const now = await values();
  await d1(gateway, "ALTER TABLE out_of_order RENAME TO indexed_ledgers");
  expect(now).toMatchObject({
    waiting_actions: 2,
    'budget_used_ratio{budget="daily"}': 0.91,
    'budget_used_ratio{budget="files"}': 1,
    'budget_spent_accounts{budget="daily"}': 0,
    'budget_spent_accounts{budget="files"}': 1,
    'active_kills{scope="agent"}': 1,
    'active_kills{scope="all"}': 0,
    'backlog{queue="search_index"}': 2,
    'backlog{queue="notifications"}': 0,
    policy_version: 1,
  });
  expect(now.oldest_waiting_action_age_seconds).toBeGreaterThanOrEqual(600);
  expect(now['shard_full_ratio{shard="0"}']).toBe(now['shard_size_bytes{shard="0"}'] / 1e10);
  expect(now['shard_size_bytes{shard="0"}']).toBeGreaterThan(0);
});

test("an agent cannot add a series, and a flood of its refusals is counted in full", async () => {
  const { agent, gateway } = world;
  const changed = await changes(/^calls_total/, async () => {
    for (let from = 0; from < 1200; from += 40)
      await Promise.all(
        Array.from({ length: 40 }, (_, index) => agent.send(`/proxy/made-up-${from + index}/x`)),
      );
    await gateway.advanceClock(2 * MINUTE);
    await runAlarmJobs(gateway);
  });
  expect(changed).toEqual({ [calls("none", "policy_blocked", "(none)")]: 1200 });
});

test("counts survive a crash and parallel scrapes, and cost one row for a scrape", async () => {
  const { agent, gateway } = world;
  const changed = await changes(/^calls_total/, async () => {
    await settled(agent, read());
    await gateway.restart();
    await settled(agent, read());
    await Promise.all([values(), values(), values()]);
  });
  expect(changed).toEqual({ [calls("ALLOW", "succeeded")]: 2 });
  const shard = shardOfReceipt((await settled(agent, read())).receiptId);
  const stored = () => gateway.runSql(shard, "SELECT doc FROM meta WHERE name = 'metrics'");
  const before = await stored();
  for (let call = 0; call < 5; call++) await settled(agent, read());
  await runAlarmJobs(gateway);
  expect(await stored()).toEqual(before);
  await values();
  expect(await stored()).not.toEqual(before);
});

test("a shard that is down is named, and no total goes back for want of it", async () => {
  await world.gateway.setFaults({ object: "shard-1", when: "before" });
  const { text, values } = await scrape(world.gateway.admin);
  expect(values).toMatchObject({
    'shard_up{shard="0"}': 1,
    'shard_up{shard="1"}': 0,
    'active_kills{scope="all"}': 0,
  });
  expect(text).not.toMatch(/calls_total|waiting_actions|budget_used/);
  expect(promtool(["check", "metrics"], text)).toBe("");
});

test("only an admin, security or an auditor may scrape", async () => {
  const { agent, finance, gateway } = world;
  const callers = [
    await gateway.person(["security"]),
    await gateway.person(["auditor"]),
    finance,
    agent,
    await gateway.agent(["auditor"]),
  ];
  const replies = await Promise.all(callers.map((caller) => caller.api("GET", "/metrics")));
  expect(replies.map(({ status }) => status)).toEqual([200, 200, 403, 403, 403]);
  expect(replies[0].headers["content-type"]).toContain("text/plain; version=0.0.4");
});
