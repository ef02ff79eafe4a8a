import type { Command } from "commander";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { connect, route } from "../client.ts";
import { details, show } from "../output.ts";

function receiptText(receipt: Receipt): string {
  return details({
    Receipt: receipt.id,
    Requester: receipt.requester,
    Operation: receipt.operation,
    Decision: receipt.policy_decision,
    Rules: receipt.rules.join(", ") || null,
    Risk: receipt.risk_level && `${receipt.risk_score} ${receipt.risk_level}`,
    Outcome: `${receipt.execution_status}${receipt.refusal ? ` (${receipt.refusal})` : ""}`,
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
      const receipt = await connect().get<Receipt>(route`/receipts/${id}`);
      show(receipt, () => receiptText(receipt));
    });
}
