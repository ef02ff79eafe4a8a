import type { Child } from "hono/jsx";
import { receiptHref } from "../../../app/console/paths.ts";
import { Badge, Card, Table, Text } from "../../../app/console/ui/components.tsx";
import { CallBadge } from "../../../app/console/ui/outcome.tsx";
import { Subjects } from "../../../app/console/ui/subjects.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { findReceipt } from "../../../kernel/ledger/receipts.ts";
import type { CallNotes } from "../../../kernel/model/ledger/notes.ts";
import { outcomeOfReceipt } from "../../../kernel/model/outcome.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { shorten } from "../../../kernel/model/text.ts";
import { authenticityVerdict } from "../model/attestation.ts";
import type { Payload, WorkClaim } from "../model/payload.ts";
import type { WorkFinding } from "../model/verdict.ts";
import type { Work } from "../shard/works.ts";

/** Each costs a read of the ledger. A report can have 50,000. */
const CLAIMS_LISTED = 50;

interface ClaimRow {
  claim: WorkClaim;
  failures: WorkFinding[];
}

async function ownReceiptCell(context: CallerContext, { agent }: Work, id: string): Promise<Child> {
  const [first, late] = await Promise.all([findReceipt(context, id), findReceipt(context, `${id}_late`)]);
  if (isRefusal(first) || first.receipt.requester !== agent) return "This agent has no such receipt.";
  const { receipt } = isRefusal(late) ? first : late;
  const { subjects = [] }: CallNotes = JSON.parse(first.row.notes ?? "{}");
  return (
    <>
      {subjects.length > 0 ? <Subjects subjects={subjects} first={3} /> : <Text>{receipt.operation}</Text>}
      <a href={receiptHref(receipt.id)}>
        <CallBadge outcome={outcomeOfReceipt(receipt)} />
      </a>
    </>
  );
}

/** Two claims can cite one receipt. The stock verifier's message says which of them fails. */
function isAbout({ code, message }: WorkFinding, index: number): boolean {
  const place = /^claims\[(\d+)\]/.exec(message)?.[1];
  return place ? Number(place) === index : code !== "omitted_call";
}

/** The refuted claims come first, so that a long report cannot hide them. */
export async function claimsCard(context: CallerContext, work: Work, { claims }: Payload): Promise<Markup> {
  const failures = authenticityVerdict(work.phases)?.failures;
  const isComplete = failures !== undefined && failures.count === failures.first.length;
  const byReceipt = Map.groupBy(failures?.first ?? [], ({ receipt_id }) => receipt_id);
  const all = claims.map(
    (claim, index): ClaimRow => ({
      claim,
      failures: (byReceipt.get(claim.receipt_id) ?? []).filter((one) => isAbout(one, index)),
    }),
  );
  const listed = all.sort((a, b) => b.failures.length - a.failures.length).slice(0, CLAIMS_LISTED);
  const rows = await Promise.all(
    listed.map(async (row) => ({
      ...row,
      receipt: await ownReceiptCell(context, work, row.claim.receipt_id),
    })),
  );
  const result = ({ failures: [failure] }: ClaimRow): Child => {
    if (!failure) return isComplete ? <Badge tone="good">Borne out</Badge> : <Badge>Not judged</Badge>;
    return (
      <>
        <Badge tone="bad">Refuted</Badge> {failure.code.replaceAll("_", " ")}
      </>
    );
  };
  return (
    <Card
      id="claims"
      title={claims.length > rows.length ? `Claims: ${rows.length} of ${claims.length}` : "Claims"}
    >
      <Table
        rows={rows}
        empty="The report claims no call."
        columns={{
          "The agent claims": ({ claim: { operation, target, outcome = "succeeded" } }) => (
            <Text>{`${shorten(`${operation}${target ? ` on ${target}` : ""}`, 200)}: ${outcome.replace("_", " ")}`}</Text>
          ),
          "Its receipt says": ({ receipt }) => receipt,
          Result: result,
        }}
      />
    </Card>
  );
}
