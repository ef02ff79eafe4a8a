import type { Sql } from "../../../kernel/runtime/sql.ts";
import { findStanding, grantIdOf, saveStanding } from "../../../kernel/shard/standing/table.ts";

/** A grant cannot be matched without its target, so it ends. The row stays, so that it is not given again. */
export function endErasedStanding(sql: Sql, actionId: string): string | null {
  const grant = findStanding(sql, grantIdOf(actionId));
  if (!grant) return null;
  saveStanding(sql, {
    ...grant,
    revoked: true,
    target: null,
    usedAmount: "0",
    subjects: grant.subjects.map((subject) => ({ ...subject, target: null, amount: null })),
    approvals: grant.approvals.map((approval) => ({ ...approval, comment: null })),
  });
  return grant.id;
}

/** Deletes grants that have ended and whose action is gone, so that nobody can give them again. Returns how many. */
export function pruneStanding(sql: Sql, now: number, limit: number): number {
  return sql.all(
    `DELETE FROM standing_grants WHERE id IN (
      SELECT id FROM standing_grants WHERE ends_at <= ?
      AND NOT EXISTS (SELECT 1 FROM actions WHERE actions.id = standing_grants.doc ->> '$.actionId') LIMIT ?)
    RETURNING id`,
    now,
    limit,
  ).length;
}
