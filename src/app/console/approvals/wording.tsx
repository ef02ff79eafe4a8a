import type { Requirement } from "../../../kernel/model/action/quorum.ts";
import type { ActionStatus, StoredAction } from "../../../kernel/shard/actions.ts";
import { Badge } from "../ui/components.tsx";
import type { Markup, Tone } from "../ui/view.ts";

const STATUSES: Record<ActionStatus, [string, Tone]> = {
  pending: ["Waiting", "warn"],
  approved: ["Approved", "good"],
  executed: ["Executed", "good"],
  denied: ["Denied", "bad"],
  blocked: ["Blocked", "bad"],
  expired: ["Expired", "plain"],
  cancelled: ["Cancelled", "plain"],
};

export function StatusBadge({ status }: { status: ActionStatus }): Markup {
  const [label, tone] = STATUSES[status];
  return <Badge tone={tone}>{label}</Badge>;
}

export function titleOf({ summary, operation, target }: StoredAction): string {
  return summary || (target === null ? operation : `${operation} on ${target}`);
}

/** Null for an operation that has no amount. The digits stay as they are: their unit is the upstream's. */
export function describeAmount({ amount, erased }: StoredAction): string | null {
  return amount === "0" ? null : (amount ?? (erased ? "Erased" : "Unlimited (none given)"));
}

/** Such as "2 × finance, with a passkey". */
export function describeSeats(seats: Requirement[]): string {
  const kinds = Map.groupBy(seats, ({ role, passkey }) => `${role}${passkey ? ", with a passkey" : ""}`);
  return [...kinds].map(([kind, { length }]) => `${length} × ${kind}`).join("; ");
}
