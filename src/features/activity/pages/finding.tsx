import { receiptHref } from "../../../app/console/paths.ts";
import { redirect } from "../../../app/console/reply.ts";
import { form } from "../../../app/console/route.ts";
import { Card, Facts, Field, Notice, Prose, Text } from "../../../app/console/ui/components.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import type { CallNotes } from "../../../kernel/model/ledger/notes.ts";
import { RESPONDERS } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { type Resolution, recordFinding } from "../findings.ts";
import { findingSchema } from "../model/finding.ts";

export const findingForm = form(
  { path: "/receipts/:id/finding", name: "finding", access: RESPONDERS, body: findingSchema },
  async ({ context, param, body }) => {
    const recorded = await recordFinding(context, param("id"), body);
    return isRefusal(recorded)
      ? recorded
      : redirect(context, receiptHref(param("id")), "Your finding is in the ledger.");
  },
);

function FindingForm({ id }: { id: string }): Markup {
  return (
    <form class="stack" method="post" action={receiptHref(id, "/finding")}>
      <fieldset>
        <legend>What does the service show?</legend>
        <label class="choice">
          <input type="radio" name="found" value="executed" required /> The call ran
        </label>
        <label class="choice">
          <input type="radio" name="found" value="not_executed" required /> The call did not run
        </label>
      </fieldset>
      <Field label="How you checked">
        <textarea name="comment" rows={2} maxlength={2000} required />
      </Field>
      <p>
        <button class="button primary" type="submit">
          Record finding
        </button>
      </p>
    </form>
  );
}

function RecordedFinding({
  finding: { receipt, row },
}: {
  finding: NonNullable<Resolution["finding"]>;
}): Markup {
  const { comment }: CallNotes = JSON.parse(row.notes ?? "{}");
  return (
    <Facts
      facts={{
        Found: (
          <strong>{receipt.details?.found === "executed" ? "The call ran" : "The call did not run"}</strong>
        ),
        By: <Text>{receipt.requester}</Text>,
        "How it was checked": comment && <Prose>{comment}</Prose>,
        Recorded: (
          <a href={receiptHref(receipt.id)}>
            <Time at={receipt.recorded_at} />
          </a>
        ),
      }}
    />
  );
}

interface PanelProps extends Resolution {
  id: string;
  mayRecord: boolean;
}

/** For a receipt whose outcome is unknown. */
export function FindingPanel({ id, late, finding, mayRecord }: PanelProps): Markup {
  const isOpen = !late && !finding;
  return (
    <Card title="Did it run?">
      {isOpen && (
        <Notice tone="warn">
          The call was sent and may have run. Check with the service before it is repeated.
          {!mayRecord && " An admin or someone in security can record the answer."}
        </Notice>
      )}
      {late && (
        <Notice>
          Its outcome arrived after this receipt was signed.{" "}
          <a href={receiptHref(late.receipt.id)}>Read the later receipt</a>.
        </Notice>
      )}
      {finding && <RecordedFinding finding={finding} />}
      {mayRecord && isOpen && <FindingForm id={id} />}
      {mayRecord && finding && !late && (
        <details>
          <summary>Correct this finding</summary>
          <FindingForm id={id} />
        </details>
      )}
    </Card>
  );
}
