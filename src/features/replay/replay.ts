import type { CallerContext } from "../../kernel/context.ts";
import type { Subject } from "../../kernel/model/action/action.ts";
import { fieldValue } from "../../kernel/model/action/fields.ts";
import type { Receipt } from "../../kernel/model/ledger/receipt.ts";
import { formatMoney } from "../../kernel/model/money.ts";
import { ANY_KEY } from "../../kernel/model/policy/cel/syntax.ts";
import { loadPolicy } from "../../kernel/model/policy/load.ts";
import type { Operation } from "../../kernel/model/policy/operation.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { askControl } from "../../kernel/runtime/stubs.ts";
import { type Example, type ReplayReport, ReplayTally, type Unjudged } from "./model/report.ts";
import { isFirstOfCall, type RecordedCall, recordedCall, wasForm } from "./recorded.ts";
import { ReplayedCall } from "./rejudge.ts";
import { type ScannedRow, type ScanRequest, scanLedgers } from "./scan.ts";

/** The ledgers are scanned side by side in time order, so only a few versions are in use at once. */
const POLICIES_AT_ONCE = 8;

type PolicyFinder = (hash: string | null) => Promise<Policy | null>;

function policyFinder({ stubs, snapshot, policies }: CallerContext): PolicyFinder {
  const found = new Map<string, Policy | null>();
  return async (hash) => {
    if (hash === null || hash === snapshot.policy.hash) return snapshot.policy;
    if (!found.has(hash)) {
      if (found.size === POLICIES_AT_ONCE) found.clear();
      const stored = await askControl(stubs, "policyByHash", { hash });
      const policy = stored && loadPolicy(stored.text, policies.keys);
      found.set(hash, Array.isArray(policy) ? null : policy);
    }
    return found.get(hash) ?? null;
  };
}

function operationNamed({ upstreams }: Policy, upstream: string, name: string): Operation | undefined {
  return upstreams.get(upstream)?.operations.get(name.slice(upstream.length + 1));
}

/** JSON's `"5"` and `5` are both kept as 5 where the field was an integer. Without that type they differ. */
function readsRetyped(
  call: RecordedCall,
  original: Policy,
  { policy, subjects: [subject] }: ReplayedCall,
): boolean {
  if (policy === original || !subject || wasForm(call)) return false;
  const { upstream } = call.request;
  const now = operationNamed(policy, upstream, subject.operation);
  if (!now) return false;
  const kept = operationNamed(original, upstream, call.action.operation)?.fields ?? {};
  return Object.entries(kept).some(([name, type]) => {
    if (now.fields[name] === type || fieldValue(subject.facts.body, name) === undefined) return false;
    if (now.fields[name]) return type === "list" || type === "object";
    // An amount and a target are the same from text as from a number.
    const keys = ["body", ...name.split(".")];
    return policy
      .rulesFor(subject)
      .flatMap(({ condition }) => condition?.reads ?? [])
      .some((read) => keys.every((key, index) => [key, ANY_KEY, undefined].includes(read[index])));
  });
}

/** A budget may have turned the rules' ALLOW into a question for people. */
function reproduces({ policy_decision: recorded }: Receipt, { verdict, budgets }: ReplayedCall): boolean {
  const couldEscalate = (): boolean => budgets.some(({ on_exceed }) => on_exceed === "REQUIRE_APPROVAL");
  return recorded === verdict || (recorded === "REQUIRE_APPROVAL" && verdict === "ALLOW" && couldEscalate());
}

function exampleOf(
  receipt: Receipt,
  { action }: RecordedCall,
  before: ReplayedCall,
  after: ReplayedCall,
): Example {
  const subject: Omit<Subject, "type"> = after.subjects[0] ??
    before.subjects[0] ?? { ...action, amount: "0" };
  const { operation, target, amount } = subject;
  const money = amount !== null && subject.currency ? formatMoney(amount, subject) : null;
  const { id, requested_at, requester } = receipt;
  return {
    receipt_id: id,
    requested_at,
    agent: requester,
    operation,
    target,
    amount,
    money,
    reason: after.reason,
  };
}

interface Replay {
  active: Policy;
  candidate: Policy;
  findPolicy: PolicyFinder;
  tally: ReplayTally;
}

async function replayCall(replay: Replay, row: ScannedRow): Promise<Unjudged | null> {
  const { active, candidate, tally } = replay;
  const { receipt } = row;
  const call = recordedCall(row);
  if (typeof call === "string") return call;
  const original = await replay.findPolicy(receipt.policy_hash);
  const before = await ReplayedCall.of(active, call, original);
  if (typeof before === "string") return before;
  const after = await ReplayedCall.of(candidate, call, original);
  if (typeof after === "string") return after;
  if (original === active && !reproduces(receipt, before)) return "not_reproduced";
  if (original && [before, after].some((one) => readsRetyped(call, original, one))) return "retyped";

  tally.judged++;
  if (before.verdict !== after.verdict || before.detail !== after.detail) {
    const examples = [exampleOf(receipt, call, before, after)];
    tally.addChange({ from: before.outcome, to: after.outcome, count: 1, examples });
  }
  for (const [rule, decision] of Object.entries(after.shadow)) tally.addShadow({ rule, decision, count: 1 });
  const mayRun = before.verdict !== "BLOCK" || after.verdict !== "BLOCK";
  if (mayRun && after.subjects.length > 0 && JSON.stringify(before.budgets) !== JSON.stringify(after.budgets))
    tally.underChangedBudgets++;
  return null;
}

/** Judges recorded calls under the active policy and under a candidate, as of when they were made. It only reads. */
export async function replayLedgers(
  context: CallerContext,
  candidate: Policy,
  scan: ScanRequest,
): Promise<(ReplayReport & { next: string | null }) | Refusal> {
  const tally = new ReplayTally();
  const replay = { active: context.snapshot.policy, candidate, findPolicy: policyFinder(context), tally };
  const scanned = await scanLedgers(context, scan, async (row) => {
    const why = isFirstOfCall(row.receipt) ? await replayCall(replay, row) : null;
    if (why) tally.addUnjudged(why);
  });
  return isRefusal(scanned) ? scanned : { ...tally.report, ...scanned };
}
