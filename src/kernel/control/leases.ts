import { SECOND } from "../model/time.ts";
import { sleep, within } from "../runtime/clock.ts";
import type { Schema } from "../runtime/sql.ts";
import { askShard, isOverloaded } from "../runtime/stubs.ts";
import { readUpdate } from "./published.ts";
import type { ControlMark, RecordedCheckpoint } from "./restore/marks.ts";
import { checkpointRecordOf } from "./restore/recorded.ts";
import { checkMark, markOf } from "./restore/restores.ts";
import type { ControlScope } from "./scope.ts";
import type { SnapshotUpdate } from "./snapshot.ts";

export const LEASE = 5 * SECOND;
/** Control waits this much longer than a lease lasts, in case a shard's clock runs up to 5% slow. */
const DRIFT_MARGIN = LEASE / 20 + 20;
const RETRY_AFTER = 200;

// Durable, so that a Control which has just restarted still waits for the leases that it gave out.
export const leasesSchema: Schema = {
  name: "leases",
  steps: [
    "CREATE TABLE leases (shard INTEGER PRIMARY KEY, ends_at INTEGER NOT NULL, confirmed INTEGER NOT NULL)",
  ],
};

export interface LeaseRequest {
  shard: number;
  /** The epoch of the shard's copy of the snapshot. */
  since: number;
  /** What the shard has seen of Control, from Control itself and by hearsay. */
  marks: ControlMark[];
}

export interface GrantedLease {
  update: SnapshotUpdate;
  mark: ControlMark;
  recorded: RecordedCheckpoint;
}

export function grantLease(control: ControlScope, { shard, since, marks }: LeaseRequest): GrantedLease {
  const { sql, clock } = control;
  for (const mark of marks) checkMark(control, mark);
  // Granting a lease confirms nothing: the reply may be lost while an older lease runs on.
  sql.run(
    `INSERT INTO leases VALUES (?, ?, 0) ON CONFLICT (shard) DO UPDATE SET ends_at = max(ends_at, excluded.ends_at)`,
    shard,
    clock.now() + LEASE + DRIFT_MARGIN,
  );
  return {
    update: readUpdate(sql, { since, shard }),
    mark: markOf(control),
    recorded: checkpointRecordOf(sql, shard),
  };
}

/** Resolves once no shard can admit under a state that has been taken back. */
export async function awaitShards(control: ControlScope): Promise<void> {
  const { sql, clock, stubs } = control;
  const epoch = control.snapshot.floor;
  const behind = sql.all<{ shard: number; ends_at: number }>(
    "SELECT shard, ends_at FROM leases WHERE ends_at > ? AND confirmed < ?",
    clock.now(),
    epoch,
  );
  await Promise.all(
    behind.map(async ({ shard, ends_at }) => {
      while (clock.now() < ends_at) {
        const told = askShard(stubs, { shard, epoch }, "hearEpoch", { epoch });
        const answer = await within(clock, ends_at - clock.now(), told).catch(
          (error) => isOverloaded(error) && "overloaded",
        );
        if (answer === true) {
          sql.run("UPDATE leases SET confirmed = max(confirmed, ?) WHERE shard = ?", epoch, shard);
          return;
        }
        const left = Math.max(0, ends_at - clock.now());
        await sleep(clock, answer === "overloaded" ? left : Math.min(RETRY_AFTER, left));
      }
    }),
  );
}

/** The shards that have held a lease since a time, and so may have calls in flight. */
export function shardsActiveSince({ sql }: ControlScope, { since }: { since: number }): number[] {
  return sql
    .all<{ shard: number }>("SELECT shard FROM leases WHERE ends_at > ?", since)
    .map(({ shard }) => shard);
}
