import { z } from "zod";
import { receiptHref } from "../../../app/console/paths.ts";
import { redirect } from "../../../app/console/reply.ts";
import { form } from "../../../app/console/route.ts";
import { Card, Facts, Field, Notice, Prose, Text } from "../../../app/console/ui/components.tsx";
import { CallSentence } from "../../../app/console/ui/outcome.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { findReceipt } from "../../../kernel/ledger/receipts.ts";
import { homeOf } from "../../../kernel/model/ids.ts";
import type { CallNotes } from "../../../kernel/model/ledger/notes.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { outcomeOfReceipt } from "../../../kernel/model/outcome.ts";
import { RESPONDERS } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal } from "../../../kernel/model/refusal.ts";
import { within } from "../../../kernel/runtime/clock.ts";
import { type Resolution, recordFinding, resolutionOf } from "../findings.ts";
import { findingSchema } from "../model/finding.ts";
import { type IndexedReceipt, indexedAt } from "../search-index/index-reads.ts";
import { INDEX_WITHIN } from "./recent-runs.tsx";

type Recorded = NonNullable<Resolution["finding"]>;

const FINDINGS_LISTED = 20;

/** What has been learnt of an unknown outcome. */
export interface Aftermath {
  /** The receipt with the upstream's own answer: one that came late, or to a resend. */
  answer: Receipt | null;
  /** Newest first. */
  findings: Recorded[];
}

async function resendOf(context: CallerContext, { receipt, row }: Recorded): Promise<Receipt | null> {
  const key = {
    at: Date.parse(receipt.recorded_at),
    home: String(homeOf(receipt.id)),
    position: row.position,
  };
  const indexed = await within(context.clock, INDEX_WITHIN, indexedAt(context.env.DB, key)).catch(() => null);
  const later = indexed?.settled_by ? await findReceipt(context, indexed.settled_by) : null;
  // The index only points: the later receipt must say so itself.
  const isAnswer =
    later &&
    !isRefusal(later) &&
    later.receipt.supersedes === receipt.id &&
    later.receipt.operation_type !== null;
  return isAnswer ? later.receipt : null;
}

export async function aftermathOf(context: CallerContext, found: Recorded): Promise<Aftermath> {
  if (found.receipt.execution_status !== "unknown") return { answer: null, findings: [] };
  const [{ late, finding }, resend] = await Promise.all([
    resolutionOf(context, found.receipt),
    resendOf(context, found),
  ]);
  const findings: Recorded[] = [];
  for (
    let next: Recorded | Refusal | null = finding;
    next && !isRefusal(next) && findings.length < FINDINGS_LISTED;
  ) {
    findings.push(next);
    const earlier: string | null = next.receipt.supersedes;
    next = earlier && earlier !== found.receipt.id ? await findReceipt(context, earlier) : null;
  }
  return { answer: resend ?? late?.receipt ?? null, findings };
}

const foundToRun = ({ details }: Receipt): boolean => details?.found === "executed";

export function settledAs({ answer, findings: [latest] }: Aftermath): IndexedReceipt["settled_as"] {
  if (answer) return answer.execution_status;
  return latest ? (foundToRun(latest.receipt) ? "found_executed" : "found_not_executed") : null;
}

export const findingForm = form(
  {
    path: "/receipts/:id/finding",
    name: "finding",
    access: RESPONDERS,
    body: findingSchema.extend({ seen: z.string().max(100).optional() }),
  },
  async ({ context, param, body: { seen, ...finding } }) => {
    const id = param("id");
    const recorded = await recordFinding(context, id, finding);
    if (isRefusal(recorded)) return recorded;
    const { supersedes } = recorded;
    const missed =
      supersedes && ![id, seen].includes(supersedes) && recorded.id !== seen
        ? await findReceipt(context, supersedes)
        : null;
    if (!missed || isRefusal(missed))
      return redirect(context, receiptHref(id), "Your finding is in the ledger.");
    const theirs = `${missed.receipt.requester} recorded a finding while you wrote yours: the call ${foundToRun(missed.receipt) ? "ran" : "did not run"}.`;
    return redirect(
      context,
      receiptHref(id),
      `${theirs} Both are kept. Yours is the later, so lists go by it.`,
      "warn",
    );
  },
);

/** `seen` is the latest finding on the page, so that whoever sends it can be told of a later one. */
function FindingForm({ id, seen }: { id: string; seen?: string }): Markup {
  return (
    <form class="stack" method="post" action={receiptHref(id, "/finding")}>
      <input type="hidden" name="seen" value={seen} />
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

function RecordedFinding({ finding: { receipt, row } }: { finding: Recorded }): Markup {
  const { comment }: CallNotes = JSON.parse(row.notes ?? "{}");
  return (
    <Facts
      facts={{
        Found: <strong>{foundToRun(receipt) ? "The call ran" : "The call did not run"}</strong>,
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

interface PanelProps extends Aftermath {
  id: string;
  mayRecord: boolean;
}

/** For a receipt whose outcome is unknown. */
export function FindingPanel({ id, answer, findings, mayRecord }: PanelProps): Markup {
  const [latest] = findings;
  const isOpen = !answer && !latest;
  const differ = new Set(findings.map(({ receipt }) => foundToRun(receipt))).size > 1;
  return (
    <Card title="Did it run?">
      {isOpen && (
        <Notice tone="warn">
          The call was sent and may have run. Check with the service before it is repeated.
          {!mayRecord && " An admin or someone in security can record the answer."}
        </Notice>
      )}
      {answer && (
        <Notice>
          A later receipt supersedes this one. <CallSentence outcome={outcomeOfReceipt(answer)} />
        </Notice>
      )}
      {differ && !answer && <Notice tone="warn">These findings disagree. The latest comes first.</Notice>}
      {findings.map((finding) => (
        <div class="claim">
          <RecordedFinding finding={finding} />
        </div>
      ))}
      {mayRecord && isOpen && <FindingForm id={id} />}
      {mayRecord && latest && !answer && (
        <details data-holds={receiptHref(id, "/finding")}>
          <summary>Record another finding</summary>
          <FindingForm id={id} seen={latest.receipt.id} />
        </details>
      )}
    </Card>
  );
}
