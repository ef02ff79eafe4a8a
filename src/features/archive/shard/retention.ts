import { heldPrefix } from "../../../kernel/actions/held-payloads.ts";
import type { Segment } from "../../../kernel/ledger/archive.ts";
import type { LedgerOwner } from "../../../kernel/ledger/follower.ts";
import { recordedAt } from "../../../kernel/ledger/ledger.ts";
import type { Policy } from "../../../kernel/model/policy/policy.ts";
import { DAY, HOUR, timestamp } from "../../../kernel/model/time.ts";
import { metaValue } from "../../../kernel/runtime/meta.ts";
import { isHeld, pruneActions } from "../../../kernel/shard/actions.ts";
import { pruneNonces } from "../../../kernel/shard/nonces.ts";
import { pruneRuns } from "../../../kernel/shard/runs.ts";
import type { ShardScope } from "../../../kernel/shard/scope.ts";
import { dropKept } from "../sealing.ts";
import { pruneStanding } from "./standing.ts";

/** Rows of each kind in one transaction. Small, so that calls can run between transactions. */
const BATCH = 200;
/** A Worker stores a large request a moment before the shard opens its action. */
const ORPHANED_AFTER = HOUR;
const SWEEP_EVERY = HOUR;

/** No entry before this position has anything kept beside it in the shard. */
const CLEARED_UNTIL = metaValue("cleared_until", 0);
const SWEEP = metaValue<{ dueAt: number; after?: string }>("held_sweep", { dueAt: 0 });

function clearEntries({ sql, ledger }: ShardScope, recordedBy: string): number {
  const from = CLEARED_UNTIL.get(sql);
  const [oldest] = ledger.rows(from, 1);
  if (!oldest || recordedAt(oldest) > recordedBy) return 0;
  const rows = ledger.rows(from, BATCH);
  const young = rows.findIndex((row) => recordedAt(row) > recordedBy);
  const until = oldest.position + (young === -1 ? rows.length : young);
  sql.run("UPDATE entries SET action = NULL, notes = NULL WHERE position >= ? AND position < ?", from, until);
  CLEARED_UNTIL.set(sql, until);
  return until - oldest.position;
}

/** One batch of what has outlived its retention in the shard itself. False when nothing had. */
export function pruneShard(shard: ShardScope, { retention, deny_for }: Policy["settings"]): Promise<boolean> {
  const { sql, clock } = shard;
  return shard.commit(() => {
    const now = clock.now();
    const endedBy = now - retention.actions;
    const counts = [
      clearEntries(shard, timestamp(endedBy)),
      pruneActions(sql, { endedBy, deniedBy: now - deny_for }, BATCH),
      pruneStanding(sql, now, BATCH),
      // An outside token lives a day, and until then its run keeps a retry from spending another use.
      pruneRuns(sql, Math.min(endedBy, now - DAY - HOUR), BATCH),
      pruneNonces(sql, now - retention.nonces, BATCH),
    ];
    return counts.some((count) => count > 0);
  });
}

/** Drops what has outlived its retention from one archived segment. False when nothing had. */
export async function pruneArchive(owner: LedgerOwner, recordedBy: string): Promise<boolean> {
  const query = "SELECT * FROM segments WHERE kept_since <= ? ORDER BY kept_since LIMIT 1";
  const [segment] = owner.sql.all<Segment>(query, recordedBy);
  if (segment) await dropKept(owner, segment, (kept) => kept.recordedAt <= recordedBy);
  return segment !== undefined;
}

/** Deletes, a page at a time, the large requests in R2 whose action was pruned or never opened. */
export async function sweepHeld({ sql, env, clock, home }: ShardScope): Promise<boolean> {
  const { dueAt, after } = SWEEP.get(sql);
  if (clock.now() < dueAt) return false;
  const { objects, truncated } = await env.BUCKET.list({ prefix: heldPrefix(home), startAfter: after });
  const orphans = objects
    .filter(({ uploaded }) => uploaded.getTime() <= clock.now() - ORPHANED_AFTER)
    .map(({ key }) => key)
    .filter((key) => !isHeld(sql, key.split("/")[1] ?? ""));
  if (orphans.length > 0) await env.BUCKET.delete(orphans);
  SWEEP.set(
    sql,
    truncated ? { dueAt, after: objects.at(-1)?.key ?? after } : { dueAt: clock.now() + SWEEP_EVERY },
  );
  return truncated;
}
