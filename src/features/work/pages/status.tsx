import { Badge } from "../../../app/console/ui/components.tsx";
import type { Markup, Tone } from "../../../app/console/ui/view.ts";
import { PHASE_NAMES, type WorkStatus } from "../model/attestation.ts";

const TONES: Record<WorkStatus, Tone> = { open: "plain", pending: "warn", verified: "good", rejected: "bad" };

/** `decided` is how many phases have a result. */
export function WorkStatusBadge({
  status,
  decided,
  isEmpty,
}: {
  status: WorkStatus;
  decided: number;
  isEmpty: boolean;
}): Markup {
  // It passes because there is nothing in it to refute.
  if (isEmpty && status === "verified") return <Badge>Nothing claimed</Badge>;
  const words: Record<WorkStatus, string> = {
    open: "Open",
    pending: `Pending: ${PHASE_NAMES[decided]}`,
    verified: "Verified",
    rejected: `Rejected: ${PHASE_NAMES[decided - 1]}`,
  };
  return <Badge tone={TONES[status]}>{words[status]}</Badge>;
}
