import { firstName } from "../control/former-names.ts";
import type { ControlSnapshot } from "../control/snapshot.ts";
import type { Subject } from "../model/action/action.ts";
import { toUnits } from "../model/action/amount.ts";
import { hashBytes } from "../model/hash.ts";
import type { Budget } from "../model/policy/schema/rules.ts";
import type { CallFacts } from "../shard/actions.ts";
import type { Charge } from "../shard/budgets.ts";
/** A call, as far as budgets go by it. */
export type Charged = Pick<CallFacts, "agent" | "holder" | "session" | "subjects">;

/** An account's name: the budget's first id, the agent unless it is shared, and what else it is kept by. */
export type AccountName = [budget: string, agent: string | null, part: string | null];

/** A rename changes no account. A target is kept as its hash, so that erasure need not forget what was spent. */
function accountOf(
  snapshot: ControlSnapshot,
  { id, by, shared }: Budget,
  call: Charged,
  { operation, target, formerly }: Subject,
): string {
  const value =
    by === "operation"
      ? firstName(snapshot, "operations", formerly?.operation ?? operation)
      : by === "target"
        ? target
        : null;
  const part = by === "session" ? (call.session ?? null) : value === null ? null : hashBytes(value);
  return JSON.stringify([
    firstName(snapshot, "budgets", id),
    shared ? null : (call.holder ?? call.agent),
    part,
  ] satisfies AccountName);
}

/** What running a call `count` times would take from each account. */
export function plannedCharges(snapshot: ControlSnapshot, call: Charged, count: number): Charge[] {
  const agent = snapshot.principals.get(call.agent);
  if (!agent) throw new Error("The agent is not known here.");
  const charges = new Map<string, Charge>();
  for (const subject of call.subjects) {
    for (const budget of snapshot.policy.budgetsFor(subject, agent)) {
      if (subject.exempt?.includes(budget.id)) continue;
      const account = accountOf(snapshot, budget, call, subject);
      const charge = charges.get(account) ?? { budget, account, calls: 0, units: 0n, exceeded: false };
      // An absent amount exceeds any limit. If people let it through, it uses the whole budget up.
      charge.exceeded ||= subject.amount === null && budget.amount !== undefined;
      charge.units += toUnits(subject.amount ?? budget.amount ?? "0") * BigInt(count);
      charge.calls += count;
      charges.set(account, charge);
    }
  }
  return [...charges.values()];
}
