import type { Notice } from "../../core/activity/notice.ts";
import type { Directory } from "../directory.ts";
import { metaValue } from "../meta.ts";
import { type Follower, type Recorded, readBatch } from "./follower.ts";
import { enqueue } from "./outbox.ts";

/** Apart from the index's cursor, so that D1 can hold up neither a notification nor a tripwire. */
const WATCHED = metaValue("watched_entries", 0);

export interface Watcher {
  noticeOf(record: Recorded): Notice | null;
  /** More to do with a batch, in its transaction. */
  onBatch?(directory: Directory, records: Recorded[]): void;
}

/** Sees each new receipt exactly once: what follows from a batch is committed together with the cursor. */
export async function watchLedger(follower: Follower, { noticeOf, onBatch }: Watcher): Promise<void> {
  const { sql, ledger } = follower;
  if (!ledger.isOpen) return;
  const { size } = ledger.head();
  if (WATCHED.get(sql) >= size) return;
  const directory = await follower.recentDirectory();
  const { notifications, tripwires } = directory.policy.settings;
  if (!notifications && tripwires.length === 0) return WATCHED.set(sql, size);
  for (let from = WATCHED.get(sql); from < size; from = WATCHED.get(sql)) {
    const { records, next } = await readBatch(ledger, { from, until: size });
    sql.transaction(() => {
      if (WATCHED.get(sql) !== from) return;
      const notices = notifications ? records.flatMap((record) => noticeOf(record) ?? []) : [];
      enqueue(follower, notifications?.receivers ?? [], notices);
      onBatch?.(directory, records);
      WATCHED.set(sql, next);
    });
  }
}
