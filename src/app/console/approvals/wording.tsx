import { multiplyAmount } from "../../../kernel/model/action/amount.ts";
import type { Requirement } from "../../../kernel/model/action/quorum.ts";
import type { Rule } from "../../../kernel/model/policy/policy.ts";
import { DEFAULT_APPROVERS } from "../../../kernel/model/policy/schema/rules.ts";
import type { ActionView } from "../../../kernel/shard/action-reads.ts";
import type { ActionStatus, StoredAction } from "../../../kernel/shard/actions.ts";
import { describeTotal } from "../ui/amounts.ts";
import { Badge } from "../ui/components.tsx";
import { CallBadge } from "../ui/outcome.tsx";
import type { Markup, Tone } from "../ui/view.ts";

const STATUSES: Record<ActionStatus, [string, Tone]> = {
  pending: ["Waiting", "warn"],
  approved: ["Approved", "good"],
  executed: ["Sent", "plain"],
  denied: ["Denied", "bad"],
  blocked: ["Blocked", "bad"],
  expired: ["Expired", "plain"],
  cancelled: ["Cancelled", "plain"],
};

/** A grant being used up says nothing of the call, so what became of that takes its place. */
export function StatusBadge({ action, outcome }: Pick<ActionView, "action" | "outcome">): Markup {
  const [label, tone] = STATUSES[action.status];
  const isOver = outcome && (action.status === "executed" || action.standingGrantId);
  return (
    <>
      {!isOver && <Badge tone={tone}>{label}</Badge>}
      {outcome && <CallBadge outcome={outcome} />}
      {action.standingGrantId && <Badge tone="info">Standing grant</Badge>}
    </>
  );
}

export function titleOf({ summary, operation, target, subjects }: StoredAction): string {
  const title = summary || (target === null ? operation : `${operation} on ${target}`);
  return subjects.length > 1 ? `${subjects.length} operations: ${title}, and more` : title;
}

/** Of all of its operations, for so many executions. */
export function amountOfActions(actions: { action: StoredAction; count: number }[]): string | null {
  if (actions.some(({ action }) => action.erased)) return "Erased";
  return describeTotal(
    actions.flatMap(({ action, count }) =>
      action.subjects.map((one) => ({ ...one, amount: multiplyAmount(one.amount, count) })),
    ),
  );
}

/** Such as "2 × finance, with a passkey". */
export function describeSeats(seats: Requirement[]): string {
  const kinds = Map.groupBy(
    seats,
    ({ role, passkey, owner }) =>
      `${owner === "only" ? "the agent's owner" : role}${passkey ? ", with a passkey" : ""}`,
  );
  return [...kinds].map(([kind, { length }]) => `${length} × ${kind}`).join("; ");
}

/** Beside an approval, "Needs 2" would read as if that one were the first of the two. */
export function describeWait({ approvals }: StoredAction, seats: Requirement[]): string {
  return `${approvals.length > 0 ? "Still needs" : "Needs"} ${describeSeats(seats)}`;
}

/** The people whom an approval rule asks for. */
export function seatsOf({ id, approvers = DEFAULT_APPROVERS, passkey = false }: Rule): Requirement {
  return { rule: id, ...approvers, passkey };
}
