import { PHASE_NAMES, type WorkStatus } from "../../core/work/attestation.ts";
import { Badge } from "../ui/components.tsx";
import type { Markup, Tone } from "../ui/view.ts";

const TONES: Record<WorkStatus, Tone> = { open: "plain", pending: "warn", verified: "good", rejected: "bad" };

/** `decided` is how many phases have a result. */
export function StatusBadge({ status, decided }: { status: WorkStatus; decided: number }): Markup {
  const words: Record<WorkStatus, string> = {
    open: "Open",
    pending: `Pending: ${PHASE_NAMES[decided]}`,
    verified: "Verified",
    rejected: `Rejected: ${PHASE_NAMES[decided - 1]}`,
  };
  return <Badge tone={TONES[status]}>{words[status]}</Badge>;
}
