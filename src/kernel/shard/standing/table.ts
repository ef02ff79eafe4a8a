import { formatUnits, toUnits } from "../../model/action/amount.ts";
import type { Approval } from "../../model/action/quorum.ts";
import type { StandingLimits } from "../../model/policy/decide.ts";
import { documents, type Schema, type Sql } from "../../runtime/sql.ts";
import type { CallFacts } from "../actions.ts";

export const standingTables: Schema = {
  name: "standing",
  steps: [
    "CREATE TABLE standing_grants (id TEXT PRIMARY KEY, agent TEXT NOT NULL, ends_at INTEGER NOT NULL, doc TEXT NOT NULL)",
    "CREATE INDEX standing_grants_by_agent ON standing_grants (agent, ends_at)",
  ],
};

/** Lets one agent repeat one operation on one target without asking again, within limits. */
export interface StandingGrant
  extends Pick<
    CallFacts,
    | "agent"
    | "upstream"
    | "subjects"
    | "operation"
    | "target"
    | "session"
    | "account"
    | "currency"
    | "decimals"
  > {
  id: string;
  /** The action that it was given with. */
  actionId: string;
  /** The key that asked for that action, whose revocation ends the grant. */
  keyId: string | null;
  /** The approval rules that it answers. */
  rules: string[];
  /** It takes the same people as an approval does, and the narrowest of their limits. */
  approvals: Approval[];
  limits: StandingLimits;
  createdAt: number;
  usedCalls: number;
  usedAmount: string;
  revoked: boolean;
  /** How often a use came back because the upstream turned the request away unread. */
  returns?: number;
}

export function grantIdOf(actionId: string): string {
  return actionId.replace(/^act/, "grant");
}

export function endOf({ createdAt, limits }: StandingGrant): number {
  return createdAt + limits.for;
}

export function saveStanding(sql: Sql, grant: StandingGrant): void {
  sql.run(
    "INSERT OR REPLACE INTO standing_grants VALUES (?, ?, ?, ?)",
    grant.id,
    grant.agent,
    endOf(grant),
    JSON.stringify(grant),
  );
}

export function findStanding(sql: Sql, id: string): StandingGrant | undefined {
  return documents<StandingGrant>(sql, "SELECT doc FROM standing_grants WHERE id = ?", id)[0];
}

/** The grants that have not run out of time, soonest to end first. */
export function unendedStanding(sql: Sql, now: number, agent?: string): StandingGrant[] {
  return agent === undefined
    ? documents(sql, "SELECT doc FROM standing_grants WHERE ends_at > ? ORDER BY ends_at", now)
    : documents(
        sql,
        "SELECT doc FROM standing_grants WHERE agent = ? AND ends_at > ? ORDER BY ends_at",
        agent,
        now,
      );
}

/** Counts one use, or with -1 gives it back. */
export function countStandingUse(sql: Sql, id: string, amount: string, uses: 1 | -1): void {
  const grant = findStanding(sql, id);
  if (!grant) return;
  const usedAmount = formatUnits(toUnits(grant.usedAmount) + toUnits(amount) * BigInt(uses));
  saveStanding(sql, { ...grant, usedCalls: grant.usedCalls + uses, usedAmount });
}

/** Takes everyone's word off the grant that was given with an action. Unlike a revoked one, it can be given again. */
export function withdrawStanding(sql: Sql, actionId: string): void {
  const grant = findStanding(sql, grantIdOf(actionId));
  if (grant) saveStanding(sql, { ...grant, approvals: [] });
}

export function forgetStanding(sql: Sql, agent: string, endedBy: number): void {
  sql.run("DELETE FROM standing_grants WHERE agent = ? AND ends_at <= ?", agent, endedBy);
}
