import { Badge } from "../../../app/console/ui/components.tsx";
import type { Markup, Tone } from "../../../app/console/ui/view.ts";
import { REFUSALS } from "../../../kernel/model/refusal.ts";
import type { IndexedOutcome } from "../model/outcome.ts";

export const OUTCOME_LOOKS: Record<IndexedOutcome, { label: string; tone: Tone }> = {
  succeeded: { label: "Succeeded", tone: "good" },
  failed: { label: "Failed", tone: "plain" },
  unknown: { label: "Unknown", tone: "warn" },
  resolved: { label: "Resolved", tone: "plain" },
  waiting: { label: "Waiting", tone: "warn" },
  blocked: { label: "Blocked", tone: "bad" },
  granted: { label: "Granted", tone: "info" },
  change: { label: "Change", tone: "info" },
};

const REFUSAL_TITLES = new Map(Object.entries(REFUSALS).map(([code, [, title]]) => [code, title]));

/** A blocked call's badge says why. */
export function OutcomeBadge({
  outcome,
  refusal,
}: {
  outcome: IndexedOutcome;
  refusal: string | null;
}): Markup {
  const { label, tone } = OUTCOME_LOOKS[outcome];
  return <Badge tone={tone}>{(outcome === "blocked" && REFUSAL_TITLES.get(refusal ?? "")) || label}</Badge>;
}
