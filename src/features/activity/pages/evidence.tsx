import { receiptHref } from "../../../app/console/paths.ts";
import { page } from "../../../app/console/route.ts";
import { Badge, Card, Code, CodeBlock, Facts, Text } from "../../../app/console/ui/components.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import type { LedgerRow } from "../../../kernel/ledger/ledger.ts";
import { proveReceipt } from "../../../kernel/ledger/receipts.ts";
import type { Entry } from "../../../kernel/model/ledger/entry.ts";
import { Flaw } from "../../../kernel/model/ledger/export-line.ts";
import { checkProof } from "../../../kernel/model/ledger/proof.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { logFault } from "../../../kernel/runtime/log.ts";
import { StaleEpoch } from "../../../kernel/runtime/stubs.ts";

/** By the code that checks a downloaded proof. Where it fails, the receipt is still worth showing. */
async function inclusion(context: CallerContext, id: string): Promise<Markup> {
  try {
    const proof = await proveReceipt(context, id, false);
    if (isRefusal(proof)) return <Text>{`Not checked. ${proof.detail}`}</Text>;
    const { checkpoint } = checkProof(proof.split("\n"), context.keyring().trusted);
    return (
      <>
        <Badge tone="good">Checked</Badge> It is signed, and is in the signed checkpoint of {checkpoint.size}{" "}
        entries.
      </>
    );
  } catch (error) {
    if (error instanceof StaleEpoch) throw error;
    if (error instanceof Flaw)
      return (
        <>
          <Badge tone="bad">Fails</Badge> <Text>{error.message}</Text>
        </>
      );
    logFault("receipt.proof", error);
    return <Text>Not checked: the ledger gave no proof just now.</Text>;
  }
}

export async function evidenceCard(
  context: CallerContext,
  receipt: Receipt,
  row: LedgerRow,
): Promise<Markup> {
  const { ledger, index }: Entry = JSON.parse(row.entry);
  const facts = {
    "Inclusion proof": await inclusion(context, receipt.id),
    Entry: <Text>{`${index} of ${ledger}`}</Text>,
    Recorded: <Time at={receipt.recorded_at} />,
    "Receipt hash": <Code>{receipt.receipt_hash}</Code>,
    "Action hash": receipt.action_hash && <Code>{receipt.action_hash}</Code>,
    "Policy hash": receipt.policy_hash && <Code>{receipt.policy_hash}</Code>,
    "Signing key": <Code>{receipt.kid}</Code>,
  };
  return (
    <Card
      title="Evidence"
      tools={
        <a class="button small" href={receiptHref(receipt.id, "/proof")}>
          Download the proof
        </a>
      }
    >
      <Facts facts={facts} />
      <p class="muted small">
        Here the gateway checks itself. To rely on it, run <code>countersign verify</code> on the proof, with
        keys that you have kept.
      </p>
      <details>
        <summary>The signed receipt</summary>
        <CodeBlock>{JSON.stringify(receipt, null, 2)}</CodeBlock>
      </details>
    </Card>
  );
}

/** Without the request's parameters, so that it can be handed to an outsider. */
export const proofDownload = page(
  { path: "/receipts/:id/proof", access: PEOPLE },
  async ({ context, param }) => {
    const proof = await proveReceipt(context, param("id"), false);
    if (isRefusal(proof)) return proof;
    // The id is a stored receipt's by now, so it is safe in a header.
    const disposition = `attachment; filename="${param("id")}.tlog-proof"`;
    return new Response(proof, {
      headers: { "Content-Type": "text/plain; charset=utf-8", "Content-Disposition": disposition },
    });
  },
);
