import type { LedgerRecord } from "../../../kernel/ledger/follower.ts";
import type { Amount } from "../../../kernel/model/action/amount.ts";
import { hashBytes } from "../../../kernel/model/hash.ts";
import type { BudgetMark } from "../../../kernel/model/ledger/notes.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { type Denomination, formatMoney } from "../../../kernel/model/money.ts";
import { counted } from "../../../kernel/model/plural.ts";
import { type DenominatedBudget, denominated } from "../../../kernel/model/policy/budget-currency.ts";
import type { Policy } from "../../../kernel/model/policy/policy.ts";
import type { RefusalCode } from "../../../kernel/model/refusal.ts";
import { formatDuration } from "../../../kernel/model/time.ts";
import type { BudgetData, CallData, NotificationEvent } from "./event.ts";
import type { CountedBlocks } from "./floods.ts";

/** The refusals of what an agent may not do. A denial has an event of its own. */
const BLOCKS = new Set<string | null>([
  "policy_blocked",
  "budget_exceeded",
  "killed",
  "forbidden",
  "ambiguous_request",
  "token_invalid",
  "wrong_audience",
  "wrong_subject",
  "digest_mismatch",
  "token_spent",
] satisfies RefusalCode[]);

export function moneyOf(
  amount: Amount,
  denomination: Denomination,
): Pick<CallData, "amount" | "currency" | "money"> {
  const { currency = null } = denomination;
  return { amount, currency, money: amount !== null && currency ? formatMoney(amount, denomination) : null };
}

function callData({ receipt, notes }: LedgerRecord): CallData {
  const { id, requester, operation } = receipt;
  const { target = null, amount = null, summary = null } = notes;
  return { receipt_id: id, agent: requester, operation, target, ...moneyOf(amount, notes), summary };
}

function budgetData({ id, requester }: Receipt, budget: DenominatedBudget, mark: BudgetMark): BudgetData {
  const { calls = null, amount = null, currency = null, shared, by, on_exceed } = budget;
  const text = [
    amount === null ? [] : `${formatMoney(mark.amount, budget)} of ${formatMoney(amount, budget)}`,
    calls === null ? [] : `${mark.calls} of ${counted(calls, "call")}`,
  ];
  return {
    receipt_id: id,
    agent: requester,
    budget: budget.id,
    shared,
    by,
    account: hashBytes(mark.account).slice(-16),
    per: formatDuration(budget.per),
    on_exceed,
    limit_calls: calls,
    limit_amount: amount,
    used_calls: mark.calls,
    used_amount: mark.amount,
    currency,
    text: text.flat().join(", "),
  };
}

function budgetEvents({ receipt, notes }: LedgerRecord, policy: Policy): NotificationEvent[] {
  const { execution_status, refusal, upstream_status, supersedes } = receipt;
  const wasSent = execution_status !== "not_executed";
  const wasStopped = refusal === "budget_exceeded" || refusal === "approval_pending";
  // A 4xx has given its amount back, though it still counts as a call.
  const isGivenBack = upstream_status !== null && upstream_status >= 400 && upstream_status < 500;
  return (supersedes === null ? (notes.budgets ?? []) : []).flatMap((mark): NotificationEvent[] => {
    const budget = policy.settings.budgets.find(({ id }) => id === mark.id);
    if (!budget) return [];
    const isByCalls =
      budget.calls !== undefined && mark.calls >= budget.calls * (mark.level === "low" ? 0.8 : 1);
    const holds = mark.level === "over" ? wasSent || wasStopped : wasSent && (isByCalls || !isGivenBack);
    const type = mark.level === "low" ? "budget.low" : "budget.spent";
    return holds
      ? [
          {
            type,
            timestamp: receipt.recorded_at,
            data: budgetData(receipt, denominated(policy, budget), mark),
          },
        ]
      : [];
  });
}

/** The events of a call itself, whether or not it has an action. */
export function callEvents(record: LedgerRecord, policy: Policy): (NotificationEvent | CountedBlocks)[] {
  const {
    operation,
    operation_type,
    execution_status,
    refusal,
    rules,
    requester,
    details,
    supersedes,
    recorded_at: timestamp,
  } = record.receipt;
  if (operation === "gate.flood")
    return Object.entries(details?.refusals ?? {}).flatMap(([code, count]) =>
      BLOCKS.has(code) ? { type: "blocks", agent: requester, count: Number(count) } : [],
    );
  if (operation_type === null && operation?.startsWith("gate.")) return [];
  const events = budgetEvents(record, policy);
  if (execution_status === "unknown" && supersedes === null)
    events.push({ type: "outcome.unknown", timestamp, data: callData(record) });
  if (refusal && BLOCKS.has(refusal) && execution_status === "not_executed")
    events.push({ type: "call.blocked", timestamp, data: { ...callData(record), refusal, rules } });
  return events;
}
