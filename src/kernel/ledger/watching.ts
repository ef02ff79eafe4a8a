import type { NotificationEvent } from "../../features/notifications/model/event.ts";
import { enqueue } from "../../features/notifications/outbox.ts";
import type { ControlSnapshot } from "../control/snapshot.ts";
import { metaValue } from "../runtime/meta.ts";
import { type Follower, type LedgerRecord, readBatch } from "./follower.ts";

/** Apart from the index's cursor, so that D1 can hold up neither a notification nor a tripwire. */
const WATCHED = metaValue("watched_entries", 0);

export interface Watcher {
  noticeOf(record: LedgerRecord): NotificationEvent | null;
  /** More to do with a batch, in its transaction. */
  onBatch?(snapshot: ControlSnapshot, records: LedgerRecord[]): void;
}

/** Sees each new receipt exactly once: what follows from a batch is committed together with the cursor. */
export async function watchLedger(follower: Follower, { noticeOf, onBatch }: Watcher): Promise<void> {
  const { sql, ledger } = follower;
  if (!ledger.isOpen) return;
  const { size } = ledger.head();
  if (WATCHED.get(sql) >= size) return;
  const snapshot = await follower.recentSnapshot();
  const { notifications, tripwires } = snapshot.policy.settings;
  if (!notifications && tripwires.length === 0) return WATCHED.set(sql, size);
  for (let from = WATCHED.get(sql); from < size; from = WATCHED.get(sql)) {
    const { records, next } = await readBatch(ledger, { from, until: size });
    sql.transaction(() => {
      if (WATCHED.get(sql) !== from) return;
      const notices = notifications ? records.flatMap((record) => noticeOf(record) ?? []) : [];
      enqueue(follower, notifications?.receivers ?? [], notices);
      onBatch?.(snapshot, records);
      WATCHED.set(sql, next);
    });
  }
}
