import type { Command } from "commander";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { describeOutcome } from "../../../kernel/model/outcome.ts";
import type { CallRecord } from "../../api/endpoints/calls.ts";
import { factLines } from "../action-text.ts";
import { connect, route } from "../client.ts";
import { details, output, show } from "../output.ts";

/** The gateway's own receipts are of changes, which are not sent anywhere. */
function outcomeText(receipt: Receipt): string {
  const { operation, operation_type, execution_status, refusal, details } = receipt;
  const why = refusal ? ` (${refusal})` : "";
  if (operation_type === null && operation?.startsWith("gate.")) return execution_status + why;
  const { label, predicate } = describeOutcome(receipt);
  const replay = details?.replayed ? ` It was given the stored reply of ${details.replayed}.` : "";
  return `${label}${why}. The call ${predicate}.${replay}`;
}

function receiptText(receipt: Receipt, call: CallRecord | null): string {
  return details({
    Receipt: receipt.id,
    Requester: receipt.requester,
    Session: receipt.session,
    Operation: receipt.operation,
    Summary: call?.summary,
    Target: call?.target,
    Amount: call?.money ?? (call?.amount === "0" ? null : call?.amount),
    Facts: factLines(call?.facts),
    Decision: receipt.policy_decision,
    Rules: receipt.rules.join(", ") || null,
    Risk: receipt.risk_level && `${receipt.risk_score} ${receipt.risk_level}`,
    Outcome: outcomeText(receipt),
    Upstream: receipt.upstream_status,
    "Approved by": receipt.approvals.map(({ approver }) => approver),
    Requested: receipt.requested_at,
    Executed: receipt.executed_at,
    Action: receipt.action_id,
    Supersedes: receipt.supersedes,
    Details: receipt.details && JSON.stringify(receipt.details),
    Hash: receipt.receipt_hash,
  });
}

export function addReceiptCommands(program: Command): void {
  const receipts = program.command("receipts").description("search and read receipts");

  receipts
    .command("show <id>")
    .description("show one receipt; --json gives it whole and signed")
    .action(async (id: string) => {
      const client = connect();
      const receipt = await client.get<Receipt>(route`/receipts/${id}`);
      const call =
        output.json || !receipt.operation_type
          ? null
          : await client.get<CallRecord>(route`/receipts/${id}/call`);
      show(receipt, () => receiptText(receipt, call));
    });
}
