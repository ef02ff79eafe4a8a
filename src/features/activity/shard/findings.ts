import { gateReceipt } from "../../../kernel/ledger/gate-receipt.ts";
import { hashBytes } from "../../../kernel/model/hash.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { documents, type Schema, type Sql } from "../../../kernel/runtime/sql.ts";
import type { LeasedShard } from "../../../kernel/shard/scope.ts";
import type { Finding } from "../model/finding.ts";

// The latest finding on each receipt, which its own page shows without waiting for the index.
export const findingsSchema: Schema = {
  name: "findings",
  steps: ["CREATE TABLE findings (receipt_id TEXT PRIMARY KEY, doc TEXT NOT NULL) WITHOUT ROWID"],
};

interface StoredFinding {
  id: string;
  by: string;
  found: Finding["found"];
  commentHash: string;
}

export function latestFinding(sql: Sql, receiptId: string): StoredFinding | undefined {
  return documents<StoredFinding>(sql, "SELECT doc FROM findings WHERE receipt_id = ?", receiptId)[0];
}

export interface FindingRequest extends Finding {
  by: string;
  unknown: Pick<Receipt, "id" | "requester" | "operation" | "action_id" | "action_hash" | "request_digest">;
}

/** Gives the id of the finding's receipt. A correction supersedes the finding before it; a repeat adds nothing. */
export function saveFinding(shard: LeasedShard, { by, found, comment, unknown }: FindingRequest): string {
  const commentHash = hashBytes(comment);
  const earlier = latestFinding(shard.sql, unknown.id);
  if (earlier?.by === by && earlier.found === found && earlier.commentHash === commentHash) return earlier.id;
  const draft = gateReceipt(
    { home: shard.home, now: shard.now, requester: by, operation: "gate.finding" },
    {
      supersedes: earlier?.id ?? unknown.id,
      action_id: unknown.action_id,
      action_hash: unknown.action_hash,
      request_digest: unknown.request_digest,
      details: {
        receipt_id: unknown.id,
        agent: unknown.requester,
        action_operation: unknown.operation,
        found,
        comment_hash: commentHash,
      },
    },
  );
  const { id } = shard.ledger.append(draft, { notes: { comment } });
  const finding: StoredFinding = { id, by, found, commentHash };
  shard.sql.run("INSERT OR REPLACE INTO findings VALUES (?, ?)", unknown.id, JSON.stringify(finding));
  return id;
}
