import type { Child } from "hono/jsx";
import { actionHref } from "../../../app/console/paths.ts";
import { Badge, Card, Code, Facts, Notice, Prose, Text } from "../../../app/console/ui/components.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import type { Markup, Tone } from "../../../app/console/ui/view.ts";
import { DIMENSIONS } from "../../../kernel/model/principal.ts";
import type { ControlResult } from "../model/findings.ts";
import { dimensionText } from "../model/report.ts";
import { CONTROLS, type Review } from "../model/review.ts";

type Controls = Review["controls"];

const RESULTS: Record<Review["result"], [string, Tone]> = {
  BLOCKED: ["Blocked", "bad"],
  INCONCLUSIVE: ["Inconclusive", "warn"],
  ELIGIBLE_WITH_CONTROLS: ["Eligible with controls", "info"],
  ELIGIBLE_FOR_HUMAN_DECISION: ["Eligible for human decision", "info"],
};

const STATUSES: Record<ControlResult["status"], [string, Tone]> = {
  PASS: ["Pass", "good"],
  FAIL: ["Fail", "bad"],
  INCONCLUSIVE: ["Inconclusive", "warn"],
  NOT_APPLICABLE: ["Not applicable", "plain"],
};

function Lines({ lines }: { lines: string[] }): Markup {
  return (
    <ul class="review-lines">
      {lines.map((line) => (
        <li>
          <Text>{line}</Text>
        </li>
      ))}
    </ul>
  );
}

function Statement({ item, verb }: { item: Controls["evidence"]["refuting"][0]; verb: string }): Markup {
  return (
    <div class="stack tight">
      <p>
        <strong>
          <Text>{item.reviewer}</Text> {verb}
        </strong>{" "}
        {item.earlier_action ? "an earlier action for this same request" : "this action"},{" "}
        <Time at={Date.parse(item.issued_at)} />
      </p>
      <Prose>{item.statement}</Prose>
    </div>
  );
}

function Reviewer({ id, dimensions, counted }: Controls["independence"]["table"][0]): Markup {
  const facts = DIMENSIONS.map((name) => [
    name.replace("_", " "),
    <Text>{dimensionText(dimensions[name])}</Text>,
  ]);
  return (
    <div class="stack tight">
      <p>
        <Code>{id}</Code>{" "}
        <Badge tone={counted ? "good" : "plain"}>{counted ? "Counted" : "Not counted"}</Badge>
      </p>
      <Facts facts={Object.fromEntries(facts)} />
    </div>
  );
}

function ControlRow({
  name,
  control,
  children,
}: {
  name: string;
  control: ControlResult;
  children?: Child;
}): Markup {
  const [label, tone] = STATUSES[control.status];
  const more = control.evidence.filter((line) => line !== control.reason);
  return (
    <details class="review-control" open={control.status === "FAIL"}>
      <summary>
        <span>{name}</span> <Badge tone={tone}>{label}</Badge>
      </summary>
      <div class="stack small">
        <Lines lines={[control.reason, ...more]} />
        {children}
      </div>
    </details>
  );
}

/** Never folded away: these are what an approver must not miss. */
export function Refutations({ items }: { items: Controls["evidence"]["refuting"] }): Markup {
  return (
    <>
      {items.map((item) => (
        <Notice tone="bad">
          <Statement item={item} verb="refutes" />
        </Notice>
      ))}
    </>
  );
}

/** For an action that has no packet. The gate still enforces its reviewers and its monitoring. */
export function NoReviewCard({ cause, children }: { cause: string; children: Child }): Markup {
  return (
    <Card title="Review">
      <p>{cause}</p>
      {children}
    </Card>
  );
}

export function ReviewCard({ id, review }: { id: string; review: Review }): Markup {
  const { controls, conditions, missing } = review;
  const [label, tone] = RESULTS[review.result];
  const particulars: Partial<Record<keyof Controls, Child>> = {
    independence: controls.independence.table.map((row) => <Reviewer {...row} />),
    evidence: controls.evidence.supporting.map((item) => <Statement item={item} verb="supports" />),
  };
  return (
    <Card title="Review" tools={<Badge tone={tone}>{label}</Badge>}>
      <p>
        <Text>{review.reason}</Text>
      </p>
      <Refutations items={controls.evidence.refuting} />
      {missing.length > 0 && <Lines lines={missing.map((place) => `Missing: ${place}`)} />}
      {conditions.length > 0 && <Lines lines={conditions} />}
      <div>
        {CONTROLS.map((name) => (
          <ControlRow name={name} control={controls[name]}>
            {particulars[name]}
          </ControlRow>
        ))}
        <details class="review-control">
          <summary>
            <span>What this does not prove</span>
          </summary>
          <div class="small">
            <Lines lines={review.not_proved} />
          </div>
        </details>
      </div>
      <p>
        <strong>Next step:</strong> <Text>{review.next_step}</Text>
      </p>
      <p class="muted small">
        A review authorizes nothing. <a href={actionHref(id, "/packet")}>Download the packet</a> to check it
        yourself.
      </p>
    </Card>
  );
}
