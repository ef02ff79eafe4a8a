import { MINUTE } from "../model/time.ts";
import type { Schema } from "../runtime/sql.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";

/** Longer than any call is held. */
const KEPT_FOR = 2 * MINUTE;

// In a session, a client cancels by a second request, which may reach another isolate than the held call did.
export const cancellationsSchema: Schema = {
  name: "mcp_cancellations",
  steps: [
    "CREATE TABLE mcp_cancellations (request TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE INDEX mcp_cancellations_by_age ON mcp_cancellations (at)",
  ],
};

export function noteMcpCancellation({ sql, now }: LeasedShard, { request }: { request: string }): null {
  sql.run("DELETE FROM mcp_cancellations WHERE at < ?", now - KEPT_FOR);
  sql.run("INSERT OR REPLACE INTO mcp_cancellations VALUES (?, ?)", request, now);
  return null;
}

export function wasMcpCancelled(
  { sql }: ShardScope,
  { request, since }: { request: string; since: number },
): boolean {
  return sql.all("SELECT 1 FROM mcp_cancellations WHERE request = ? AND at >= ?", request, since).length > 0;
}
