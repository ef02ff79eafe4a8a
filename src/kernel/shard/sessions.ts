import type { ControlSnapshot } from "../control/snapshot.ts";
import { gateReceipt } from "../ledger/gate-receipt.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import { DAY, timestamp } from "../model/time.ts";
import type { Schema, Sql } from "../runtime/sql.ts";
import type { StoredAction } from "./actions.ts";
import type { ReceiptRef } from "./approvals.ts";
import { forgetMemory } from "./memory.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";
import { killedRefusal } from "./wording.ts";

const MAX_SESSIONS = 50_000;
/** After its end, so that calls which it made a moment before can still be retried. */
const KEPT_AFTER_END = DAY;

export const SESSION_ENDED = refuse("inactive_caller", "The session has ended.");

export const sessionTables: Schema = {
  name: "sessions",
  steps: [
    "CREATE TABLE sessions (id TEXT PRIMARY KEY, agent TEXT NOT NULL, ends_at INTEGER NOT NULL, kept_until INTEGER NOT NULL, context TEXT NOT NULL) WITHOUT ROWID",
    "CREATE INDEX sessions_by_agent ON sessions (agent, ends_at)",
    "CREATE INDEX sessions_by_end ON sessions (kept_until)",
  ],
};

export interface Session {
  id: string;
  agent: string;
  endsAt: number;
  /** As JSON. */
  context: string;
}

export function findSession(sql: Sql, id: string): Session | undefined {
  return sql.all<Session>("SELECT id, agent, ends_at AS endsAt, context FROM sessions WHERE id = ?", id)[0];
}

/** A session also ends when the policy no longer lets its agent have one. */
export function isSessionLive({ sql, now, snapshot }: LeasedShard, id: string): boolean {
  const [session] = sql.all<{ agent: string }>(
    "SELECT agent FROM sessions WHERE id = ? AND ends_at > ?",
    id,
    now,
  );
  return session !== undefined && mayHaveSessions(snapshot, session.agent);
}

function mayHaveSessions({ policy, principals }: ControlSnapshot, id: string): boolean {
  const [agent, { sessions }] = [principals.get(id), policy.settings];
  return (
    !!agent &&
    (!!sessions?.agents?.includes(id) || !!sessions?.roles?.some((role) => agent.roles.includes(role)))
  );
}

function record(
  shard: LeasedShard,
  by: string,
  operation: `gate.${string}`,
  { id, agent, endsAt }: Session,
): ReceiptRef {
  const event = { home: shard.home, now: shard.now, requester: by, operation };
  return {
    receiptId: shard.ledger.append(
      gateReceipt(event, { session: id, details: { agent, ends_at: timestamp(endsAt) } }),
    ).id,
  };
}

export function startSession(shard: LeasedShard, session: Session): ReceiptRef | Refusal {
  const { sql, snapshot, now } = shard;
  const { id, agent, endsAt, context } = session;
  if (!mayHaveSessions(snapshot, agent))
    return refuse(
      "forbidden",
      `The policy's "sessions" does not list this agent or one of its roles. A new session has a clean memory, so only listed agents may make one.`,
    );
  const kill = snapshot.killCovering({ agent, upstream: "", subjects: [{ operation: "", type: "read" }] });
  if (kill) return killedRefusal(kill);
  if (
    sql.all(
      "SELECT 1 FROM sessions WHERE agent = ? AND ends_at > ? LIMIT 1 OFFSET ?",
      agent,
      now,
      MAX_SESSIONS - 1,
    ).length > 0
  )
    return refuse(
      "rate_limited",
      `This agent has ${MAX_SESSIONS} live sessions, which is the limit. End some.`,
    );
  sql.run("INSERT INTO sessions VALUES (?, ?, ?, ?, ?)", id, agent, endsAt, endsAt + KEPT_AFTER_END, context);
  return record(shard, agent, "gate.session.open", session);
}

/** `agent` is null when a person ends it. */
export function endSession(
  shard: LeasedShard,
  { id, by, agent }: { id: string; by: string; agent: string | null },
): ReceiptRef | Refusal {
  const session = findSession(shard.sql, id);
  if (!session || (agent !== null && session.agent !== agent)) return NO_SUCH_SESSION;
  if (session.endsAt <= shard.now) return { receiptId: null };
  shard.sql.run("UPDATE sessions SET ends_at = ? WHERE id = ?", shard.now, id);
  return record(shard, by, "gate.session.end", { ...session, endsAt: shard.now });
}

export const NO_SUCH_SESSION = refuse("not_found", "There is no such session.");

/** An action can be finished after its session has ended, and is judged on that session's context and memory. */
export function keepSessionFor(sql: Sql, { session, expiresAt }: StoredAction): void {
  if (session)
    sql.run(
      "UPDATE sessions SET kept_until = max(kept_until, ?) WHERE id = ?",
      expiresAt + KEPT_AFTER_END,
      session,
    );
}

/** Deletes a session with its context and memory. Its key and its actions can do nothing afterwards. */
export function deleteSession(sql: Sql, id: string): void {
  sql.run("DELETE FROM sessions WHERE id = ?", id);
  forgetMemory(sql, id);
}

export async function pruneSessions(shard: ShardScope): Promise<number | null> {
  const { sql, clock } = shard;
  const next = (): number | null =>
    sql.all<{ at: number | null }>("SELECT min(kept_until) AS at FROM sessions")[0]?.at ?? null;
  if ((next() ?? Number.POSITIVE_INFINITY) <= clock.now()) {
    await shard.commit(() => {
      for (const { id } of sql.all<{ id: string }>(
        "SELECT id FROM sessions WHERE kept_until <= ? LIMIT 500",
        clock.now(),
      ))
        deleteSession(sql, id);
    });
  }
  return next();
}
