import { describe, expect, test } from "vitest";
import { usePayments } from "../../support/payments.ts";
import { post, toolCall } from "../protocols/mcp/support/wire.ts";

const FIRST = { upstream: "pay", operation: "refund", budget: "daily", tools: "tools" };

/** Each test has names of its own, since what a name was before is remembered for good. */
let serial = 0;
const world = usePayments(() => "gateway: acme");

function policyWith({ by = "agent" } = {}) {
  const suffix = ++serial;
  const names = (changed) =>
    Object.fromEntries(Object.entries({ ...FIRST, ...changed }).map(([kind, name]) => [kind, name + suffix]));
  let now = names({});
  return {
    async apply(changed = {}, edit = () => {}) {
      now = names(changed);
      const url = `${world.upstream.url}/${suffix}`;
      const operations = {
        [now.operation]: { match: "POST /refunds", target: "body.charge", amount: "body.amount" },
        payout: { match: "POST /payouts", amount: "body.amount" },
      };
      const policy = {
        gateway: "acme",
        upstreams: {
          [now.upstream]: { url, operations },
          [now.tools]: {
            protocol: "mcp",
            url: `${url}/mcp`,
            operations: { credit: { amount: "body.amount" } },
          },
        },
        rules: [
          { id: "all", operations: ["*"], decision: "ALLOW" },
          {
            id: "large",
            operations: ["*"],
            when: "amount > 5000",
            decision: "REQUIRE_APPROVAL",
            approvers: { role: "finance" },
          },
        ],
        budgets: [
          {
            id: now.budget,
            operations: [`${now.upstream}.*`, `${now.tools}.*`],
            calls: 2,
            per: "24h",
            by,
          },
        ],
      };
      edit(policy, now);
      await world.gateway.setPolicy(JSON.stringify(policy));
    },
    refund: (amount = 1, path = "refunds") =>
      world.agent.send(`/proxy/${now.upstream}/${path}`, { json: { charge: "ch_1", amount } }),
    credit: (amount = 1) => post(world.agent, now.tools, toolCall("credit", { amount })),
  };
}

const ALL_NEW = { upstream: "billing", operation: "repay", budget: "cap", tools: "kit" };
const RENAMES = [
  ["the operation", [{ operation: "repay" }]],
  ["the upstream", [{ upstream: "billing" }]],
  ["the budget", [{ budget: "cap" }]],
  ["all three at once", [ALL_NEW]],
  ["all three twice", [ALL_NEW, { upstream: "money", operation: "undo", budget: "limit" }]],
  ["all three and back", [ALL_NEW, {}]],
];

describe.each(["agent", "operation", "target"])("a budget by %s", (by) => {
  test.each(RENAMES)("keeps its spending after renaming %s", async (_name, steps) => {
    const policy = policyWith({ by });
    await policy.apply();
    await policy.refund();
    for (const step of steps) await policy.apply(step);
    expect([(await policy.refund()).status, (await policy.refund()).refusal]).toEqual([
      200,
      "budget_exceeded",
    ]);
    expect(world.upstream.received).toHaveLength(2);
  });
});

test("a tool's budget keeps its spending when its upstream is renamed", async () => {
  const policy = policyWith({ by: "operation" });
  await policy.apply();
  await policy.credit();
  await policy.apply({ tools: "kit" });
  await policy.credit();
  expect([(await policy.credit()).refusal, world.upstream.received.length]).toEqual(["budget_exceeded", 2]);
});

test("a new budget that takes a renamed one's old name shares nothing with it", async () => {
  const policy = policyWith();
  let oldName = "";
  await policy.apply({}, (_policy, { budget }) => {
    oldName = budget;
  });
  await policy.refund();
  const refundsOnly = ({ budgets }, now) => {
    budgets[0].operations = [`${now.upstream}.${now.operation}`];
  };
  await policy.apply({ budget: "cap" }, refundsOnly);
  await policy.apply({ budget: "cap" }, (edited, now) => {
    refundsOnly(edited, now);
    edited.budgets.push({ id: oldName, operations: [`${now.upstream}.payout`], calls: 1, per: "24h" });
  });
  const statuses = [];
  for (const path of ["payouts", "payouts", "refunds", "refunds"])
    statuses.push((await policy.refund(1, path)).status);
  expect([statuses, world.upstream.received.length]).toEqual([[200, 403, 200, 403], 3]);
});

test("a budget by operation keeps its spending when two operations swap names", async () => {
  const policy = policyWith({ by: "operation" });
  await policy.apply();
  await policy.refund();
  await policy.refund();
  await policy.apply({}, ({ upstreams }, now) => {
    const { operations } = upstreams[now.upstream];
    [operations.payout, operations[now.operation]] = [operations[now.operation], operations.payout];
  });
  expect([(await policy.refund()).refusal, world.upstream.received.length]).toEqual(["budget_exceeded", 2]);
});

describe.each(["refund", "credit"])("a denied %s", (call) => {
  async function denied() {
    const policy = policyWith();
    await policy.apply();
    await world.finance.deny((await policy[call](9000)).headers["countersign-action"], "No.");
    return policy;
  }

  async function expectStillDenied(policy) {
    expect((await policy[call](9000)).refusal).toBe("approval_denied");
    expect((await world.agent.must("GET", "/actions?status=pending")).items).toEqual([]);
    expect((await policy[call](9001)).refusal).toBe("approval_pending");
    expect(world.upstream.received).toEqual([]);
  }

  test.each(RENAMES.slice(3))("stays denied after renaming %s", async (_name, steps) => {
    const policy = await denied();
    for (const step of steps) await policy.apply(step);
    await expectStillDenied(policy);
  });

  test("stays denied when its upstream is removed, and added under another name", async () => {
    const policy = await denied();
    await world.gateway.setPolicy("gateway: acme");
    await policy.apply(ALL_NEW);
    await expectStillDenied(policy);
  });
});

test("an account by target that release 0.1.0 wrote still counts", async () => {
  const policy = policyWith({ by: "target" });
  await policy.apply();
  const shard = `shard-${(await policy.refund()).receiptId.split("_")[1]}`;
  const sql = (...statement) => world.gateway.runSql(shard, ...statement);
  await world.gateway.ledger();
  // That release had the target itself in the account's name, and two steps in this schema.
  const account = JSON.stringify([FIRST.budget + serial, world.agent.id, "ch_1"]);
  for (const table of ["budget_totals", "budget_spends"]) {
    await sql(`DELETE FROM ${table} WHERE account ->> 1 != ?`, world.agent.id);
    await sql(`UPDATE ${table} SET account = ?`, account);
  }
  await sql("UPDATE schemas SET version = 2 WHERE name = 'budgets'");
  await world.gateway.restart();
  expect([(await policy.refund()).status, (await policy.refund()).refusal]).toEqual([200, "budget_exceeded"]);
  expect(world.upstream.received).toHaveLength(2);
  expect(JSON.stringify(await sql("SELECT * FROM budget_totals JOIN budget_spends"))).not.toContain("ch_1");
});
