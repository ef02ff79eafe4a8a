import type { Action } from "../../core/action/action.ts";
import { multiplyAmount } from "../../core/action/amount.ts";
import type { CallNotes } from "../../core/ledger/notes.ts";
import type { Receipt } from "../../core/ledger/receipt.ts";
import type { Policy } from "../../core/policy/policy.ts";
import { isRefusal, type Refusal } from "../../core/refusal.ts";
import { type Habit, HabitTally, patternFor, type Sighting } from "../../core/replay/habits.ts";
import type { Visit } from "../visit.ts";
import { isFirstOfCall } from "./recorded.ts";
import { type ScannedRow, scanLedgers } from "./scan.ts";

/** Habits are about the present, and one request reads all that they come from. */
const HABIT_ENTRIES = 50_000;
const MAX_PATTERN_LENGTH = 200;

type Ruling = "approved" | "denied";

export interface Habits {
  calls: number;
  /** False when older entries, or rarer kinds of call, were left out. */
  complete: boolean;
  habits: Habit[];
}

function rulingIn({ operation, details }: Receipt): Ruling | null {
  if (operation === "gate.action.deny" && details?.status === "denied") return "denied";
  return operation === "gate.action.approve" && details?.status === "approved" ? "approved" : null;
}

function fatesOf(
  policy: Policy,
  receipt: Receipt,
  ruling: Ruling | undefined,
): Pick<Habit, "fate" | "rule">[] {
  if (ruling) {
    const asking = policy.rules.filter(
      ({ id, decision }) => decision === "REQUIRE_APPROVAL" && receipt.rules.includes(id),
    );
    return asking.map(({ id }) => ({ fate: ruling, rule: id }));
  }
  if (receipt.rules.length > 0) return [];
  if (receipt.details?.observed) return [{ fate: "observed", rule: null }];
  return receipt.policy_decision === "BLOCK" ? [{ fate: "blocked", rule: null }] : [];
}

function sightingOf(
  policy: Policy,
  { receipt, action, notes }: ScannedRow,
): Omit<Sighting, "fate" | "rule"> | null {
  const { request, agent, amount = null }: CallNotes = JSON.parse(notes ?? "{}");
  const { operation, operation_type: type } = receipt;
  if (!request || !agent || !operation || !type) return null;
  const { upstream, method, path } = request;
  const isUnmatched = operation === policy.upstreams.get(upstream)?.unmatched.name;
  const match = isUnmatched ? patternFor(method, path) : null;
  if (match && match.length > MAX_PATTERN_LENGTH) return null;
  const kept: Pick<Action, "execution_count"> | null = JSON.parse(action ?? "null");
  return {
    upstream,
    operation,
    type,
    match,
    agent,
    amount: multiplyAmount(amount, kept?.execution_count ?? 1),
  };
}

/** What agents keep trying and people keep deciding, from the newest entries. */
export async function findHabits(visit: Visit, since: string | undefined): Promise<Habits | Refusal> {
  const { policy } = visit.directory;
  const tally = new HabitTally();
  // Read backwards, a ruling comes before the receipt that opened its action.
  const rulings = new Map<string | null, Ruling>();
  let calls = 0;
  const scanned = await scanLedgers(visit, { since, limit: HABIT_ENTRIES }, (row) => {
    const { receipt } = row;
    const ruling = rulingIn(receipt);
    if (ruling) rulings.set(receipt.action_id, ruling);
    if (!isFirstOfCall(receipt)) return;
    calls++;
    const fates = fatesOf(policy, receipt, rulings.get(receipt.action_id));
    rulings.delete(receipt.action_id);
    const sighting = fates.length > 0 && sightingOf(policy, row);
    if (sighting) for (const fate of fates) tally.add({ ...sighting, ...fate });
  });
  if (isRefusal(scanned)) return scanned;
  return { calls, complete: scanned.next === null && tally.dropped === 0, habits: tally.habits };
}
