import { Badge } from "../../../app/console/ui/components.tsx";
import { type Look, outcomeLook } from "../../../app/console/ui/outcome.tsx";
import type { ListedSubject } from "../../../app/console/ui/subjects.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import type { ExecutionStatus } from "../../../kernel/model/ledger/receipt.ts";
import { REFUSALS } from "../../../kernel/model/refusal.ts";
import type { IndexedOutcome } from "../model/outcome.ts";
import type { IndexedReceipt } from "../search-index/index-reads.ts";

const callLook = (execution_status: ExecutionStatus): Look =>
  outcomeLook({ execution_status, upstream_status: null });

export const OUTCOME_LOOKS: Record<IndexedOutcome, Look> = {
  succeeded: callLook("succeeded"),
  failed: callLook("failed"),
  unknown: callLook("unknown"),
  resolved: { label: "Resolved", tone: "plain" },
  waiting: { label: "Asked for approval", tone: "warn" },
  blocked: { label: "Blocked", tone: "bad" },
  granted: { label: "Granted", tone: "info" },
  replayed: { label: "Replayed", tone: "plain" },
  change: { label: "Change", tone: "info" },
};

function settledLook(as: NonNullable<IndexedReceipt["settled_as"]>): Look {
  if (as === "found_executed") return { label: "Found to have run", tone: "good" };
  if (as === "found_not_executed") return { label: "Found not to have run", tone: "plain" };
  const { label, tone } = callLook(as);
  return { label: `${label} later`, tone };
}

const REFUSAL_TITLES = new Map(Object.entries(REFUSALS).map(([code, [, title]]) => [code, title]));

/** A blocked call's badge says why, and an unknown outcome's what has settled it. */
export function OutcomeBadge({
  outcome,
  refusal,
  settled_as,
}: Pick<IndexedReceipt, "outcome" | "refusal" | "settled_as">): Markup {
  const { label, tone } = settled_as ? settledLook(settled_as) : OUTCOME_LOOKS[outcome];
  return <Badge tone={tone}>{(outcome === "blocked" && REFUSAL_TITLES.get(refusal ?? "")) || label}</Badge>;
}

export function listedSubjects({ subjects }: IndexedReceipt): ListedSubject[] {
  return JSON.parse(subjects ?? "[]");
}
