import { hashJson } from "../model/hash.ts";
import { type CallOutcome, outcomeOfReceipt } from "../model/outcome.ts";
import { DAY } from "../model/time.ts";
import type { Schema, Sql } from "../runtime/sql.ts";
import type { SpentCounter } from "./counters.ts";
import type { GrantBasis } from "./grant-check.ts";
import type { ShardScope } from "./scope.ts";

/** Calls that carried an `Idempotency-Key` or were given one, so that a retry is known for what it is. */
export const runsSchema: Schema = {
  name: "runs",
  steps: [
    `CREATE TABLE runs (
      agent TEXT NOT NULL, digest TEXT NOT NULL, idempotency_key TEXT NOT NULL,
      receipt_id TEXT NOT NULL, action_id TEXT, ran_at INTEGER NOT NULL,
      PRIMARY KEY (agent, digest, idempotency_key)) WITHOUT ROWID`,
    "CREATE INDEX runs_by_age ON runs (ran_at)",
    // By key before digest, so that a request which is refused unread can still be known for a retry.
    `CREATE TABLE keyed_runs (
  agent TEXT NOT NULL, digest TEXT NOT NULL, idempotency_key TEXT NOT NULL, receipt_id TEXT NOT NULL, action_id TEXT,
  ran_at INTEGER NOT NULL, is_allowed INTEGER NOT NULL, doc TEXT,
  PRIMARY KEY (agent, idempotency_key, digest)) WITHOUT ROWID`,
    "INSERT INTO keyed_runs SELECT *, 0, NULL FROM runs",
    "DROP TABLE runs",
    "ALTER TABLE keyed_runs RENAME TO runs",
    "CREATE INDEX runs_by_age ON runs (is_allowed, ran_at)",
  ],
};

/** How long the key of a call that the policy allowed by itself is known. */
export const ALLOWED_KEY_LIFE = DAY;

/** No header can hold it. */
const KEYLESS = "\n";

/** A request without a key is known by its intent, which keeps equal calls apart. */
export function runKeyOf({
  idempotencyKey,
  intent,
}: {
  idempotencyKey: string | null;
  intent: string | null;
}): string {
  return idempotencyKey ?? KEYLESS + hashJson(intent);
}

/** A further round of an MCP call is known by its nonce. No header's value has a line break. */
export function roundKeyOf({ jti }: { jti: string }): string {
  return `\r${jti}`;
}

export function isKeyless({ key }: Run): boolean {
  return key[2].startsWith(KEYLESS);
}

export type RunKey = [agent: string, digest: string, idempotencyKey: string];

/** What it takes to send a request again under its grant. */
export interface Resend {
  /** The end of the grant, or of the service's memory of the key. */
  until: number;
  /** The key that the gateway supplied, or that a repeat with another key must be sent with. */
  key: string;
  basis: GrantBasis;
  counter: SpentCounter | null;
}

/** The attempts of one request under one key. */
export interface Run {
  key: RunKey;
  actionId: string | null;
  session?: string;
  intentHash: string;
  /** Whether the policy allowed it by itself. */
  isAllowed: boolean;
  ranAt: number;
  /** Of its latest attempt. */
  outcome: CallOutcome;
  /** An earlier attempt that may have run. Only a success settles it. */
  doubt?: CallOutcome;
  /** Its latest attempt was turned away unread, and gave its use back. */
  returned?: boolean;
  resend?: Resend;
}

type Row = {
  digest: string;
  receipt_id: string;
  action_id: string | null;
  ran_at: number;
  doc: string | null;
};

/** Without a digest, it finds any request that had the key. */
export function findRun(
  { sql, ledger, clock }: ShardScope,
  [agent, digest, key]: [string, string | null, string],
): Run | undefined {
  const query =
    "SELECT digest, receipt_id, action_id, ran_at, doc FROM runs WHERE agent = ? AND idempotency_key = ?";
  const [row] =
    digest === null
      ? sql.all<Row>(`${query} LIMIT 1`, agent, key)
      : sql.all<Row>(`${query} AND digest = ?`, agent, key, digest);
  if (!row) return undefined;
  if (row.doc) {
    const run: Run = JSON.parse(row.doc);
    return run.isAllowed && clock.now() >= run.ranAt + ALLOWED_KEY_LIFE ? undefined : run;
  }
  // Release 0.1.0 kept no outcome here. If the receipt has been archived, nobody in this shard knows it.
  const receipt = ledger.find(`${row.receipt_id}_late`) ?? ledger.find(row.receipt_id);
  const outcome = outcomeOfReceipt(
    receipt ? JSON.parse(receipt.receipt) : { id: row.receipt_id, execution_status: "unknown" },
  );
  return {
    key: [agent, row.digest, key],
    actionId: row.action_id,
    intentHash: "",
    isAllowed: false,
    ranAt: row.ran_at,
    outcome,
  };
}

export function saveRun(sql: Sql, run: Run): void {
  sql.run(
    "INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
    ...run.key,
    run.outcome.receipt_id,
    run.actionId,
    run.ranAt,
    Number(run.isAllowed),
    JSON.stringify(run),
  );
}

/** What a repeat is told. A later failure does not take away the doubt about an earlier attempt. */
export function whatBecameOf({ outcome, doubt }: Run): CallOutcome {
  return outcome.running || outcome.execution_status === "succeeded" ? outcome : (doubt ?? outcome);
}

/** A run stays while its action does, or a retry could spend another of its uses. Returns how many it deleted. */
export function pruneRuns(sql: Sql, ranBy: number, limit: number, isAllowed = false): number {
  return sql.all(
    `DELETE FROM runs WHERE (agent, idempotency_key, digest) IN (
       SELECT agent, idempotency_key, digest FROM runs
       WHERE is_allowed = ? AND ran_at <= ? AND NOT EXISTS (SELECT 1 FROM actions WHERE id = runs.action_id) LIMIT ?)
     RETURNING ran_at`,
    Number(isAllowed),
    ranBy,
    limit,
  ).length;
}
