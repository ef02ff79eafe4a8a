import { type CallOutcome, describeOutcome, type OutcomeWords } from "../../../kernel/model/outcome.ts";
import { receiptHref } from "../paths.ts";
import { Badge } from "./components.tsx";
import type { Markup, Tone } from "./view.ts";

const TONES: Record<OutcomeWords["label"], Tone> = {
  Succeeded: "good",
  Failed: "bad",
  "Not sent": "plain",
  Running: "info",
  Unknown: "warn",
};

export interface Look {
  label: string;
  tone: Tone;
}

export function outcomeLook(outcome: Omit<CallOutcome, "receipt_id">): Look {
  const { label } = describeOutcome(outcome);
  return { label, tone: TONES[label] };
}

export function CallBadge({ outcome }: { outcome: CallOutcome }): Markup {
  const { label, tone } = outcomeLook(outcome);
  return <Badge tone={tone}>{label}</Badge>;
}

/** What became of a call, with a link to its receipt once it has one. */
export function CallSentence({
  outcome,
  subject = "The call",
}: {
  outcome: CallOutcome;
  subject?: string;
}): Markup {
  return (
    <>
      {`${subject} ${describeOutcome(outcome).predicate}. `}
      {!outcome.running && <a href={receiptHref(outcome.receipt_id)}>See the receipt</a>}
    </>
  );
}
