import type { ControlSnapshot } from "../control/snapshot.ts";
import type { Policy } from "../model/policy/policy.ts";
import type { AlarmJob } from "../runtime/alarm-jobs.ts";
import { metaValue } from "../runtime/meta.ts";
import { type LedgerOwner, type LedgerRecord, readBatch } from "./follower.ts";

/** Apart from the search index's cursor, so that D1 can hold up no follower. */
const WATCHED = metaValue("watched_entries", 0);

/** Reacts to a ledger's new receipts, off the path of any call. */
export interface LedgerFollower {
  /** False saves reading the entries, where the policy has no use for this follower. */
  wants(policy: Policy): boolean;
  /** Sees each receipt exactly once: its writes are committed together with the cursor. */
  onBatch(owner: LedgerOwner, snapshot: ControlSnapshot, records: LedgerRecord[]): void;
  /** Acts on what the batches left to do. Gives the time at which to run again. */
  after(owner: LedgerOwner): Promise<number | null>;
}

async function readNewEntries(owner: LedgerOwner, followers: LedgerFollower[]): Promise<void> {
  const { sql, ledger } = owner;
  if (!ledger.isOpen) return;
  const { size } = ledger.head();
  if (WATCHED.get(sql) >= size) return;
  const snapshot = await owner.recentSnapshot();
  const interested = followers.filter(({ wants }) => wants(snapshot.policy));
  if (interested.length === 0) return WATCHED.set(sql, size);
  for (let from = WATCHED.get(sql); from < size; from = WATCHED.get(sql)) {
    const { records, next } = await readBatch(ledger, { from, until: size });
    sql.transaction(() => {
      if (WATCHED.get(sql) !== from) return;
      for (const { onBatch } of interested) onBatch(owner, snapshot, records);
      WATCHED.set(sql, next);
    });
  }
}

export function followerJob(parts: { follower?: LedgerFollower }[]): AlarmJob<LedgerOwner> {
  const followers = parts.flatMap(({ follower }) => follower ?? []);
  return async (owner) => {
    await readNewEntries(owner, followers);
    const times = (await Promise.all(followers.map(({ after }) => after(owner)))).filter((at) => at !== null);
    return times.length > 0 ? Math.min(...times) : null;
  };
}
