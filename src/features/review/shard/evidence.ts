import type { ControlSnapshot } from "../../../kernel/control/snapshot.ts";
import type { Dimensions } from "../../../kernel/model/principal.ts";
import { thumbprint } from "../../../kernel/model/token/signing.ts";
import { documents, type Schema, type Sql } from "../../../kernel/runtime/sql.ts";
import type { StoredAction } from "../../../kernel/shard/actions.ts";
import type { Evidence } from "../model/statements.ts";

/** With its one supporting item and 32 reviewers, that is the 128 items that a packet may hold. */
const REFUTATIONS_KEPT = 3;

// A statement can quote the parameters, so it is erased with them.
export const reviewEvidenceSchema: Schema = {
  name: "review_evidence",
  steps: [
    `CREATE TABLE review_evidence (
      position INTEGER PRIMARY KEY, action_id TEXT NOT NULL REFERENCES held (action_id) ON DELETE CASCADE,
      agent TEXT NOT NULL, digest TEXT NOT NULL, reviewer TEXT NOT NULL, stance TEXT NOT NULL, doc TEXT NOT NULL)`,
    "CREATE INDEX review_evidence_by_request ON review_evidence (agent, digest)",
    "CREATE INDEX review_evidence_by_action ON review_evidence (action_id)",
  ],
};

type Reviewed = Pick<StoredAction, "id" | "agent" | "digest">;

/** What reviewers have said about an action. */
export interface ReviewerEvidence {
  evidence: Evidence[];
  reviewers: (Dimensions & { id: string; kid: string })[];
}

/** With every refutation of the same request, or an agent could shed one by cancelling and asking again. */
export function evidenceOn(sql: Sql, { id, agent, digest }: Reviewed): Evidence[] {
  return documents(
    sql,
    "SELECT doc FROM review_evidence WHERE agent = ? AND digest = ? AND (action_id = ? OR stance = 'refutes') ORDER BY position",
    agent,
    digest,
    id,
  );
}

export function isRefuted(sql: Sql, { agent, digest }: Omit<Reviewed, "id">): boolean {
  const query = "SELECT 1 FROM review_evidence WHERE agent = ? AND digest = ? AND stance = 'refutes' LIMIT 1";
  return sql.all(query, agent, digest).length > 0;
}

/** A deactivated reviewer's support is gone. Its refutations stay. */
export function reviewerEvidenceOn(
  sql: Sql,
  { principals }: ControlSnapshot,
  action: Reviewed,
): ReviewerEvidence {
  const evidence = evidenceOn(sql, action).filter(
    ({ stance, reviewer }) => stance === "refutes" || principals.get(reviewer)?.active,
  );
  const reviewers = [...new Set(evidence.map(({ reviewer }) => reviewer))].flatMap((id) => {
    const { public_key, dimensions } = principals.get(id) ?? {};
    return public_key ? [{ id, kid: thumbprint(public_key), ...dimensions }] : [];
  });
  return { evidence, reviewers };
}

export function otherReviewersOf(sql: Sql, { agent, digest }: Reviewed, reviewer: string): number {
  const query =
    "SELECT count(DISTINCT reviewer) AS count FROM review_evidence WHERE agent = ? AND digest = ? AND reviewer != ?";
  return sql.all<{ count: number }>(query, agent, digest, reviewer)[0]?.count ?? 0;
}

/** New support replaces the reviewer's earlier support, which is how expired evidence is renewed. */
export function saveEvidence(sql: Sql, { id, agent, digest }: Reviewed, item: Evidence): void {
  const { reviewer, stance } = item;
  if (stance === "supports")
    sql.run(
      "DELETE FROM review_evidence WHERE action_id = ? AND reviewer = ? AND stance = ?",
      id,
      reviewer,
      stance,
    );
  sql.run(
    "INSERT INTO review_evidence VALUES (NULL, ?, ?, ?, ?, ?, ?)",
    id,
    agent,
    digest,
    reviewer,
    stance,
    JSON.stringify(item),
  );
  sql.run(
    `DELETE FROM review_evidence WHERE position IN (
      SELECT position FROM review_evidence WHERE agent = ? AND digest = ? AND reviewer = ? AND stance = 'refutes'
      ORDER BY position DESC LIMIT -1 OFFSET ?)`,
    agent,
    digest,
    reviewer,
    REFUTATIONS_KEPT,
  );
}

/** Pending actions that ask for reviewers and on which this one has said nothing, oldest first. */
export function awaitingReviewer(sql: Sql, reviewer: string, now: number, limit: number): StoredAction[] {
  return documents(
    sql,
    `SELECT doc FROM actions WHERE status = 'pending' AND ends_at > ? AND doc ->> '$.decision.reviewers' > 0
       AND NOT EXISTS (SELECT 1 FROM review_evidence WHERE action_id = actions.id AND reviewer = ?)
     ORDER BY created_at LIMIT ?`,
    now,
    reviewer,
    limit,
  );
}
