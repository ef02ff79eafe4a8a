import type { CallerContext } from "../../kernel/context.ts";
import type { Action } from "../../kernel/model/action/action.ts";
import { multiplyAmount } from "../../kernel/model/action/amount.ts";
import type { CallNotes } from "../../kernel/model/ledger/notes.ts";
import type { Receipt } from "../../kernel/model/ledger/receipt.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { type CallPattern, PatternTally, patternFor, type SeenCall } from "./model/call-patterns.ts";
import { isFirstOfCall } from "./recorded.ts";
import { type ScannedRow, scanLedgers } from "./scan.ts";

/** Only the latest entries are scanned: old calls say little, and one request must read them all. */
const SCANNED_ENTRIES = 50_000;
const MAX_PATTERN_LENGTH = 200;

type Vote = "approved" | "denied";

export interface CallPatterns {
  calls: number;
  /** False when older entries, or rarer kinds of call, were left out. */
  complete: boolean;
  habits: CallPattern[];
}

function voteIn({ operation, details }: Receipt): Vote | null {
  if (operation === "gate.action.deny" && details?.status === "denied") return "denied";
  return operation === "gate.action.approve" && details?.status === "approved" ? "approved" : null;
}

function fatesOf(
  policy: Policy,
  receipt: Receipt,
  vote: Vote | undefined,
): Pick<CallPattern, "fate" | "rule">[] {
  if (vote) {
    const asking = policy.rules.filter(
      ({ id, decision }) => decision === "REQUIRE_APPROVAL" && receipt.rules.includes(id),
    );
    return asking.map(({ id }) => ({ fate: vote, rule: id }));
  }
  if (receipt.rules.length > 0) return [];
  if (receipt.details?.observed) return [{ fate: "observed", rule: null }];
  return receipt.policy_decision === "BLOCK" ? [{ fate: "blocked", rule: null }] : [];
}

function seenCallOf(
  policy: Policy,
  { receipt, action, notes }: ScannedRow,
): Omit<SeenCall, "fate" | "rule"> | null {
  const { request, agent, amount = null, currency, decimals }: CallNotes = JSON.parse(notes ?? "{}");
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
    currency: currency ?? undefined,
    decimals,
    agent,
    amount: multiplyAmount(amount, kept?.execution_count ?? 1),
  };
}

/** What agents keep trying and people keep deciding, from the newest entries. */
export async function findCallPatterns(
  context: CallerContext,
  since: string | undefined,
): Promise<CallPatterns | Refusal> {
  const { policy } = context.snapshot;
  const tally = new PatternTally();
  // Read backwards, a vote comes before the receipt that opened its action.
  const votes = new Map<string | null, Vote>();
  let calls = 0;
  const scanned = await scanLedgers(context, { since, limit: SCANNED_ENTRIES }, (row) => {
    const { receipt } = row;
    const vote = voteIn(receipt);
    if (vote) votes.set(receipt.action_id, vote);
    if (!isFirstOfCall(receipt)) return;
    calls++;
    const fates = fatesOf(policy, receipt, votes.get(receipt.action_id));
    votes.delete(receipt.action_id);
    const seen = fates.length > 0 && seenCallOf(policy, row);
    if (seen) for (const fate of fates) tally.add({ ...seen, ...fate });
  });
  if (isRefusal(scanned)) return scanned;
  return { calls, complete: scanned.next === null && tally.dropped === 0, habits: tally.patterns };
}
