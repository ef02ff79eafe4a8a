import { type HeldPayload, inlineBytes } from "../actions/held-payloads.ts";
import type { Allowance, Subject } from "../model/action/action.ts";
import type { Amount } from "../model/action/amount.ts";
import type { Approval } from "../model/action/quorum.ts";
import type { JsonObject } from "../model/json/value.ts";
import type { Denomination } from "../model/money.ts";
import type { CallOutcome } from "../model/outcome.ts";
import type { Decision } from "../model/policy/decide.ts";
import type { Agent } from "../model/policy/policy.ts";
import { documents, type Schema, type Sql } from "../runtime/sql.ts";
import type { ShardScope } from "./scope.ts";

export const ACTION_STATUSES = [
  "pending",
  "approved",
  "denied",
  "blocked",
  "expired",
  "cancelled",
  "executed",
] as const;
export type ActionStatus = (typeof ACTION_STATUSES)[number];

export const actionsSchema: Schema = {
  name: "actions",
  steps: [
    `CREATE TABLE actions (
      id TEXT PRIMARY KEY, agent TEXT NOT NULL, digest TEXT NOT NULL, status TEXT NOT NULL,
      created_at INTEGER NOT NULL, ends_at INTEGER NOT NULL, doc TEXT NOT NULL)`,
    "CREATE INDEX actions_by_request ON actions (agent, digest, status, created_at)",
    "CREATE INDEX actions_by_status ON actions (status, created_at, id)",
    "CREATE INDEX actions_by_age ON actions (created_at, id)",
    "CREATE INDEX open_actions ON actions (ends_at) WHERE status IN ('pending', 'approved')",
    "CREATE TABLE held (action_id TEXT PRIMARY KEY, request TEXT NOT NULL, action TEXT, body BLOB)",
    "ALTER TABLE actions ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0",
    "CREATE INDEX open_actions_by_agent ON actions (agent, status, bytes) WHERE status IN ('pending', 'approved')",
    "ALTER TABLE held ADD COLUMN agent TEXT",
    "ALTER TABLE held ADD COLUMN bytes INTEGER NOT NULL DEFAULT 0",
    "CREATE INDEX held_by_agent ON held (agent, bytes) WHERE bytes > 4096",
    "ALTER TABLE held ADD COLUMN knowledge TEXT",
  ],
};

/** A described request, as far as a shard needs to know it. */
export interface CallFacts extends Denomination {
  agent: string;
  /** Set where its budgets, denials and memory are not its agent's alone. */
  holder?: string;
  /** The person's own account at the upstream that it goes out with. */
  account?: string;
  session?: string;
  upstream: string;
  subjects: Subject[];
  operation: string;
  target: string | null;
  amount: Amount;
  summary: string | null;
  digest: string;
  /** Covers the whole action but for its count and window. */
  shapeHash: string;
  /** Which of its values come from a look-up. Set, even if empty, when facts were looked up. */
  fromFacts?: string[];
}

/** When and on what a decision was made, so that it can be made again. */
export interface Assessment {
  policyHash: string;
  at: number;
  agent: Agent;
}

export interface StoredAction extends CallFacts, Allowance {
  id: string;
  status: ActionStatus;
  actionHash: string;
  /** The API key that asked for it, whose revocation voids it. */
  keyId: string | null;
  intent: string | null;
  /** The window that the agent asked for, as text. Calls join one action only when it is equal. */
  requestedWindow: string;
  reason: string | null;
  /** The conversation that led to it, if it came through intake. */
  origin: JsonObject | null;
  repeatOf: string | null;
  createdAt: number;
  createdEpoch: number;
  /** The end of the time to decide or, once approved, of the grant. */
  endsAt: number;
  /** With any budget's escalation. */
  decision: Decision;
  assessment: Assessment;
  approvals: Approval[];
  approvedAt: number | null;
  approvedEpoch: number | null;
  denial: { by: string; at: number; comment: string | null } | null;
  /** Why it was cancelled. Completes "The action is void because …". */
  voidCause: string | null;
  uses: number;
  /** Of its latest executions. */
  receiptIds: string[];
  /** Of its latest attempt that has a receipt. Release 0.1.0 did not keep it: use `outcomeOf`. */
  outcome?: CallOutcome;
  /** The standing grant that its call was sent under, while it waited. */
  standingGrantId?: string;
  /** How often a use came back because the upstream turned the request away unread. */
  returns?: number;
  /** How often an approval was withdrawn. A token from before that is void. */
  withdrawals?: number;
  /** So that repeating a withdrawal is acknowledged like the first. */
  withdrawnBy?: string[];
  /** What the gateway needs in order to run it by itself. */
  runContext?: { origin: string; workId: string | null };
  /** The size of its request's body. */
  bytes?: number;
  /** Set while its request is on the way to R2. */
  storing?: true;
  erased?: true;
}

export function saveAction({ sql, waiters }: ShardScope, action: StoredAction): StoredAction {
  const { id, agent, digest, status, createdAt, endsAt } = action;
  sql.run(
    `INSERT INTO actions VALUES (?, ?, ?, ?, ?, ?, ?, ?)
     ON CONFLICT (id) DO UPDATE SET status = excluded.status, ends_at = excluded.ends_at, doc = excluded.doc`,
    id,
    agent,
    digest,
    status,
    createdAt,
    endsAt,
    JSON.stringify(action),
    action.bytes ?? 0,
  );
  waiters.wake(id);
  return action;
}

/** As stored. `currentAction` also applies what has happened to it since. */
export function storedAction(sql: Sql, id: string): StoredAction | undefined {
  return documents<StoredAction>(sql, "SELECT doc FROM actions WHERE id = ?", id)[0];
}

/** An agent's actions for one request and with one status, oldest first. */
export function actionsFor(
  sql: Sql,
  { agent, digest }: Pick<CallFacts, "agent" | "digest">,
  status: ActionStatus,
): StoredAction[] {
  return documents(
    sql,
    "SELECT doc FROM actions WHERE agent = ? AND digest = ? AND status = ? ORDER BY created_at",
    agent,
    digest,
    status,
  );
}

/** An agent's approved and denied actions for one request, oldest first. Every call asks, so it is one query. */
export function decidedActionsFor(
  sql: Sql,
  { agent, digest }: Pick<CallFacts, "agent" | "digest">,
): StoredAction[] {
  const query =
    "SELECT doc FROM actions INDEXED BY actions_by_request WHERE agent = ? AND digest = ? AND status IN ('approved', 'denied')";
  return documents<StoredAction>(sql, query, agent, digest).sort((a, b) => a.createdAt - b.createdAt);
}

export function latestActionFor(
  sql: Sql,
  { agent, digest }: Pick<CallFacts, "agent" | "digest">,
  status: ActionStatus,
): StoredAction | undefined {
  const query =
    "SELECT doc FROM actions WHERE agent = ? AND digest = ? AND status = ? ORDER BY created_at DESC LIMIT 1";
  return documents<StoredAction>(sql, query, agent, digest, status)[0];
}

/** Pending and approved actions that end by a time, soonest first. */
export function openActions(sql: Sql, endingBy = Number.MAX_SAFE_INTEGER): StoredAction[] {
  return documents(
    sql,
    "SELECT doc FROM actions INDEXED BY open_actions WHERE status IN ('pending', 'approved') AND ends_at <= ? ORDER BY ends_at",
    endingBy,
  );
}

export function nextEnding(sql: Sql): number | null {
  const query =
    "SELECT min(ends_at) AS at FROM actions INDEXED BY open_actions WHERE status IN ('pending', 'approved')";
  return sql.all<{ at: number | null }>(query)[0]?.at ?? null;
}

export interface ActionQuery {
  status?: ActionStatus;
  agent?: string;
  session?: string;
  before?: { createdAt: number; id: string };
  limit: number;
}

/** Newest first. */
export function queryActions(
  sql: Sql,
  { status, agent, session, before, limit }: ActionQuery,
): StoredAction[] {
  return documents(
    sql,
    `SELECT doc FROM actions WHERE ${status ? "status = ?1" : "?1 IS NULL"} AND (?2 IS NULL OR agent = ?2) AND (created_at, id) < (?3, ?4)
     AND (?6 IS NULL OR doc ->> '$.session' = ?6) ORDER BY created_at DESC, id DESC LIMIT ?5`,
    status ?? null,
    agent ?? null,
    before?.createdAt ?? Number.MAX_SAFE_INTEGER,
    before?.id ?? "",
    limit,
    session ?? null,
  );
}

export function savePayload(sql: Sql, { id, agent }: StoredAction, payload: HeldPayload): void {
  const { request, actionText, body, knowledge } = payload;
  sql.run(
    "INSERT INTO held VALUES (?, ?, ?, ?, ?, ?, ?)",
    id,
    JSON.stringify(request),
    actionText,
    body,
    agent,
    inlineBytes(payload),
    knowledge ? JSON.stringify(knowledge) : null,
  );
}

/** Null once it has been erased. */
export function payloadOf(sql: Sql, actionId: string): HeldPayload | null {
  const [row] = sql.all<{
    request: string;
    action: string | null;
    body: ArrayBuffer | null;
    knowledge: string | null;
  }>("SELECT request, action, body, knowledge FROM held WHERE action_id = ?", actionId);
  return row
    ? {
        request: JSON.parse(row.request),
        actionText: row.action,
        body: row.body && new Uint8Array(row.body),
        ...(row.knowledge && { knowledge: JSON.parse(row.knowledge) }),
      }
    : null;
}

/** Null when it is in R2 or erased. */
export function actionTextOf(sql: Sql, actionId: string): string | null {
  return (
    sql.all<{ action: string | null }>("SELECT action FROM held WHERE action_id = ?", actionId)[0]?.action ??
    null
  );
}

export function isHeld(sql: Sql, actionId: string): boolean {
  return sql.all("SELECT 1 FROM held WHERE action_id = ?", actionId).length > 0;
}

/** Erases a closed action, except for its agent, operation, times and hashes. */
export function eraseAction(shard: ShardScope, action: StoredAction): void {
  shard.sql.run("DELETE FROM held WHERE action_id = ?", action.id);
  saveAction(shard, {
    ...action,
    erased: true,
    target: null,
    amount: null,
    summary: null,
    reason: null,
    intent: null,
    origin: null,
    subjects: action.subjects.map((subject) => ({ ...subject, target: null, amount: null })),
    decision: { ...action.decision, reasons: ["Its parameters were erased."] },
    approvals: action.approvals.map((approval) => ({ ...approval, comment: null })),
    denial: action.denial && { ...action.denial, comment: null },
  });
}

/**
 * Deletes finished actions, and returns how many. A grant needs its row, so none can be used afterwards.
 * A denial stays for as long as it answers repeats.
 */
export function pruneActions(sql: Sql, by: { endedBy: number; deniedBy: number }, limit: number): number {
  const finished = sql.all<{ id: string }>(
    `SELECT id FROM actions INDEXED BY actions_by_age WHERE created_at <= ?1 AND ends_at <= ?1
     AND status NOT IN ('pending', 'approved') AND (status <> 'denied' OR doc ->> '$.denial.at' <= ?2) LIMIT ?3`,
    by.endedBy,
    by.deniedBy,
    limit,
  );
  for (const { id } of finished) {
    sql.run("DELETE FROM held WHERE action_id = ?", id);
    sql.run("DELETE FROM actions WHERE id = ?", id);
  }
  return finished.length;
}
