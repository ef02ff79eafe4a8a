// The index on real D1, against a plain list of the same receipts. They are made up, so that they can tie in time.
import { rmSync } from "node:fs";
import * as fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { bundleWorker } from "../../../src/app/cli/dev/bundle.ts";
import { startRuntime } from "../../../src/app/cli/dev/runtime.ts";
import { HOUR, MINUTE } from "../../../src/kernel/model/time.ts";
import { rawRequest } from "../../support/caller.ts";
import { temporaryDir } from "../../support/gateway.ts";

const dir = temporaryDir();
let runtime = null;
beforeAll(async () => {
  const script = await bundleWorker(`${import.meta.dirname}/index-worker.ts`);
  runtime = await startRuntime({ dir, script, vars: {}, onLog: console.error });
});
afterAll(async () => {
  await runtime?.miniflare.dispose();
  rmSync(dir, { recursive: true, force: true });
});

async function run(...command) {
  const options = { method: "POST", body: JSON.stringify(command) };
  const reply = await rawRequest(`http://127.0.0.1:${runtime.port}`, "/__index", options);
  if (reply.status !== 200) throw new Error(`${command[0]} failed: ${reply.text}`);
  return reply.json;
}

const START = Date.UTC(2026, 0, 1);
const LONG = "x".repeat(200);
const AGENTS = ["bot", "bot-2", "a-bot", "007", "gate:system"];
const OPERATIONS = [
  "pay.refund",
  "pay.refunds",
  "pay.charge",
  'mcp.a><"b',
  "mcp.<failed@bot>",
  "mcp.é\0😀",
  `${LONG}1`,
  `${LONG}2`,
];
const TARGETS = ["ch_1", "ch_10", "7", "007", "%", 'a"\\b', "a\0b", "a", "😀", `${LONG}1`, `${LONG}2`];
const ACTIONS = ["act_1", "act_2"];
const OUTCOMES = {
  succeeded: { execution_status: "succeeded" },
  failed: { execution_status: "failed" },
  unknown: { execution_status: "unknown" },
  blocked: { refusal: "policy_blocked" },
  waiting: { refusal: "approval_pending" },
  granted: {},
  replayed: { details: { replayed: "rcp_0" } },
};

const oneOf = (values) => fc.constantFrom(...values);
const rarely = (arbitrary, usual, odds = 8) =>
  fc.oneof({ arbitrary: fc.constant(usual), weight: odds }, { arbitrary, weight: 1 });
const subject = fc.record({
  operation: oneOf(OPERATIONS),
  target: fc.oneof(oneOf(TARGETS), fc.nat(300).map(String), fc.constant(null)),
  amount: oneOf(["0", "100"]),
});
const call = fc.record({
  gap: fc.nat(2),
  requester: oneOf(AGENTS),
  outcome: rarely(oneOf(Object.keys(OUTCOMES)), "succeeded", 2),
  action_id: rarely(oneOf(ACTIONS), null),
  subject,
  others: rarely(fc.array(subject, { minLength: 1, maxLength: 2 }), []),
  endsBatch: rarely(oneOf(["once", "twice", "after a restore"]), null, 30),
  isErased: rarely(fc.constant(true), false, 60),
});

/** Busy ledgers, whose calls share milliseconds, and quiet ones, whose packs overlap many of theirs. */
const ledger = fc.record({
  start: fc.oneof(fc.nat(3 * HOUR), fc.constant(HOUR - 100)),
  pace: oneOf([0, 1, 1, 5000, MINUTE]),
  calls: fc.array(call, { minLength: 1, maxLength: 500, size: "max" }),
});
const sometimes = (arbitrary) => rarely(arbitrary, undefined, 3);
const search = fc.record({
  agent: sometimes(oneOf(AGENTS)),
  operation: sometimes(oneOf([...OPERATIONS, "pay.*", "pay.refund*", "mcp.a>*", "*", "refund*"])),
  target: sometimes(fc.oneof(oneOf(TARGETS), fc.nat(300).map(String))),
  outcome: sometimes(oneOf(["succeeded", "succeeded", ...Object.keys(OUTCOMES)])),
  action: rarely(oneOf(ACTIONS), undefined),
  ownOrActions: sometimes(fc.subarray(AGENTS)),
  limit: oneOf([1, 7, 101, 501]),
  // Times are those of receipts, by their place in the list, so that every edge is met exactly.
  since: sometimes(fc.nat()),
  before: fc.option(fc.nat(), { nil: undefined, freq: 2 }),
});

function recordOf({ id, at, position, requester, action_id, outcome, subjects }) {
  const [{ operation, target }] = subjects;
  const plain = {
    execution_status: "not_executed",
    refusal: null,
    supersedes: null,
    operation_type: "write",
  };
  const recorded_at = new Date(at).toISOString();
  return {
    position,
    receipt: { ...plain, id, recorded_at, requester, operation, action_id, ...OUTCOMES[outcome] },
    notes: { target, subjects, summary: `About ${id}` },
  };
}

async function addLedger({ start, pace, calls }, home) {
  let at = START + start;
  const receipts = calls.map(({ gap, subject, others, ...call }, position) => {
    at += gap * pace;
    return {
      ...call,
      id: `rcp_${home}_${position}`,
      at,
      home: `${home}`,
      position,
      subjects: [subject, ...others],
    };
  });
  const add = (from, next, ledgerSize = next) => {
    const records = receipts.slice(from, next).map(recordOf);
    return run("addToIndex", { home, records, from, next, ledgerSize, keptSince: 0 });
  };
  let from = 0;
  for (const { endsBatch, position } of receipts) {
    const next = position + 1;
    if (!endsBatch && next < receipts.length) continue;
    expect(await add(from, next)).toBe(next);
    if (endsBatch === "twice") expect(await add(from, next)).toBe(next);
    // An index that is ahead of its ledger takes entries that it has already.
    if (endsBatch === "after a restore") expect(await add(Math.max(0, from - 5), next, position)).toBe(next);
    from = next;
  }
  return receipts;
}

const byNewest = (a, b) => b.at - a.at || b.home.localeCompare(a.home) || b.position - a.position;

function matches(receipt, { agent, operation, target, outcome, action, ownOrActions, since, before }) {
  const [first] = receipt.subjects;
  const subjects = receipt.isErased ? [{ operation: first.operation }] : receipt.subjects;
  const isOperation = (name) =>
    operation.endsWith("*") ? name.startsWith(operation.slice(0, -1)) : name === operation;
  return (
    receipt.at >= since &&
    byNewest(receipt, before) > 0 &&
    (!agent || receipt.requester === agent) &&
    (!outcome || receipt.outcome === outcome) &&
    (!action || receipt.action_id === action) &&
    (!ownOrActions || receipt.action_id !== null || ownOrActions.includes(receipt.requester)) &&
    subjects.some((one) => (!operation || isOperation(one.operation)) && (!target || one.target === target))
  );
}

const END = { at: Number.MAX_SAFE_INTEGER, home: "", position: 0 };

async function expectSearches(receipts, searches, placed) {
  for (const { since, before, ...filters } of [{ limit: 5000 }, ...searches]) {
    const { at, home, position } = before === undefined ? END : placed(before);
    const query = {
      ...filters,
      since: since === undefined ? 0 : placed(since).at,
      before: { at, home, position },
    };
    const expected = receipts.filter((receipt) => matches(receipt, query)).slice(0, query.limit);
    const found = await run("queryIndex", query);
    expect(
      found.map(({ id, outcome, summary }) => `${id} ${outcome} ${summary}`),
      JSON.stringify(query),
    ).toEqual(
      expected.map(({ id, outcome, isErased }) => `${id} ${outcome} ${isErased ? null : `About ${id}`}`),
    );
  }
}

const history = fc.record({
  ledgers: fc.array(ledger, { minLength: 2, maxLength: 6 }),
  searches: fc.array(search, { minLength: 40, maxLength: 40 }),
  clearedBefore: fc.nat(),
  droppedBefore: fc.nat(),
});

test("a search gives what a plain filter of the receipts gives, through erasure and ageing", async () => {
  const holds = fc.asyncProperty(history, async ({ ledgers, searches, clearedBefore, droppedBefore }) => {
    await run("empty");
    const all = (await Promise.all(ledgers.map(addLedger))).flat().sort(byNewest);
    const placed = (place) => all[place % all.length];
    for (const { at, home, position, isErased } of all)
      if (isErased) await run("eraseIndexed", { at, home, position });
    await expectSearches(all, searches, placed);

    const [keptSince, searchableSince] = [placed(clearedBefore).at, placed(droppedBefore).at];
    await run("age", keptSince, searchableSince);
    const left = all
      .filter(({ at, outcome }) => at >= searchableSince || outcome === "unknown")
      .map((receipt) => ({ ...receipt, isErased: receipt.isErased || receipt.at < keptSince }));
    await expectSearches(left, searches, placed);
  });
  await fc.assert(holds, { seed: 1, numRuns: 20, endOnFailure: true });
}, 300_000);

test("packs of the longest texts fit D1's 2 MB for a row", async () => {
  await run("empty");
  // JSON spells each of these in six characters.
  const long = "\u0001".repeat(2000);
  const subjects = [{ operation: long, target: long, amount: "100" }];
  const call = { at: START, requester: "a".repeat(128), action_id: null, outcome: "succeeded", subjects };
  const records = Array.from({ length: 256 }, (_, position) => {
    const record = recordOf({ ...call, id: `rcp_0_${position}`, position });
    return { ...record, notes: { ...record.notes, summary: long } };
  });
  await run("addToIndex", { home: 0, records, from: 0, next: 256, ledgerSize: 256, keptSince: 0 });
  expect(await run("queryIndex", { target: long, since: 0, before: END, limit: 500 })).toHaveLength(256);
  expect(await run("largestPack")).toBeLessThan(1_000_000);
});

/** One ledger's allowed calls, each with a target of its own, over some agents and in batches of a second's calls. */
async function rowsPerCall({ calls, aSecond, agents }) {
  await run("empty");
  const records = Array.from({ length: calls }, (_, position) => {
    const requester = `agent-${position % agents}`;
    const subjects = [{ operation: "pay.refund", target: `ch_${position}`, amount: "100" }];
    const at = START + (position * 1000) / aSecond;
    const { receipt, notes } = recordOf({
      id: `rcp_0_${position}`,
      at,
      position,
      requester,
      subjects,
      action_id: null,
      outcome: "succeeded",
    });
    return {
      position,
      receipt: { ...receipt, requested_at: receipt.recorded_at },
      notes: { ...notes, keyId: requester },
    };
  });
  const size = Math.ceil(aSecond);
  await run("takeRowsWritten");
  for (let from = 0; from < calls; from += size) {
    const batch = { records: records.slice(from, from + size), from, next: from + size };
    await run("addToIndex", { ...batch, home: 0, ledgerSize: calls, keptSince: 0 });
  }
  const now = await run("takeRowsWritten");
  expect(await run("busiestAgents", START, 1)).toEqual([
    { agent: "agent-0", allowed: calls / agents, waiting: 0, blocked: 0 },
  ]);
  await run("age", START + 1000 * HOUR, 0);
  expect(await run("targetsLeft")).toBe(0);
  await run("age", 0, START + 1000 * HOUR);
  expect(await run("queryIndex", { since: 0, before: END, limit: 1 })).toEqual([]);
  return [now / calls, (await run("takeRowsWritten")) / calls];
}

// docs/activity.md has these figures.
test.each([
  ["alone in its hour", { calls: 250, aSecond: 1 / 3600, agents: 1 }, 7, 3],
  ["at 1 a second", { calls: 256, aSecond: 1, agents: 1 }, 5.1, 0.03],
  ["at 10 a second", { calls: 1280, aSecond: 10, agents: 10 }, 0.55, 0.03],
  ["at 100 a second", { calls: 12_800, aSecond: 100, agents: 50 }, 0.09, 0.03],
])("a call %s writes few rows in D1, by its own count", async (_name, traffic, mostNow, mostLater) => {
  const [now, later] = await rowsPerCall(traffic);
  expect(now).toBeGreaterThan(0);
  expect(now).toBeLessThanOrEqual(mostNow);
  expect(later).toBeLessThanOrEqual(mostLater);
});
