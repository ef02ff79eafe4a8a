import type { QueueLengths } from "../../app/backlog.ts";
import type { Eraser } from "../../app/erasure.ts";
import type { PostFailure } from "../../app/posting.ts";
import { newId } from "../../kernel/model/ids.ts";
import { DAY, MINUTE, SECOND, timestamp } from "../../kernel/model/time.ts";
import type { Host } from "../../kernel/runtime/host.ts";
import { log } from "../../kernel/runtime/log.ts";
import { documents, type Schema, type Sql } from "../../kernel/runtime/sql.ts";
import { asToldTo, isFor, type NotificationEvent } from "./model/event.ts";
import type { Receiver } from "./policy-keys.ts";

/** For each receiver and ledger. At about 1 KB each, a dead receiver holds 5 MB of a shard. */
const MAX_WAITING = 5000;
const GIVE_UP_AFTER = DAY;
const FIRST_BACK_OFF = 5 * SECOND;
const LONGEST_BACK_OFF = 15 * MINUTE;

export const outboxSchema: Schema = {
  name: "outbox",
  steps: [
    `CREATE TABLE outbox (
      serial INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL, receiver TEXT NOT NULL,
      created_at INTEGER NOT NULL, due_at INTEGER NOT NULL, tries INTEGER NOT NULL, notice TEXT NOT NULL)`,
    "CREATE INDEX outbox_by_receiver ON outbox (receiver, due_at)",
    "CREATE TABLE receivers (id TEXT PRIMARY KEY, doc TEXT NOT NULL) WITHOUT ROWID",
  ],
};

export interface OutboxMessage {
  serial: number;
  /** The same on every try, for the receiver to know a repeat by. */
  id: string;
  receiver: string;
  created_at: number;
  tries: number;
  notice: string;
}

interface History {
  delivered: number;
  dropped: number;
  last_delivered_at: string | null;
  last_failure: { at: string; error: string } | null;
  resumesAt: number;
}

const NO_HISTORY: History = {
  delivered: 0,
  dropped: 0,
  last_delivered_at: null,
  last_failure: null,
  resumesAt: 0,
};

function historyOf(sql: Sql, receiver: string): History {
  return documents<History>(sql, "SELECT doc FROM receivers WHERE id = ?", receiver)[0] ?? NO_HISTORY;
}

function amend(sql: Sql, receiver: string, change: (history: History) => Partial<History>): void {
  const history = historyOf(sql, receiver);
  const doc = JSON.stringify({ ...history, ...change(history) });
  sql.run("INSERT OR REPLACE INTO receivers VALUES (?, ?)", receiver, doc);
}

function drop(sql: Sql, receiver: string, serials: number[], cause: string): void {
  const query = "DELETE FROM outbox WHERE serial IN (SELECT value FROM json_each(?)) RETURNING serial";
  const count = sql.all(query, JSON.stringify(serials)).length;
  if (count === 0) return;
  amend(sql, receiver, ({ dropped }) => ({ dropped: dropped + count }));
  log("notification_dropped", { receiver, count, cause });
}

function dropWhere(sql: Sql, receiver: string, cause: string, condition: string, value: number): void {
  const rows = sql.all<OutboxMessage>(
    `SELECT serial FROM outbox WHERE receiver = ? ${condition}`,
    receiver,
    value,
  );
  drop(
    sql,
    receiver,
    rows.map(({ serial }) => serial),
    cause,
  );
}

export function enqueue({ sql, clock }: Host, receivers: Receiver[], notices: NotificationEvent[]): void {
  for (const receiver of receivers) {
    const wanted = notices.filter((notice) => isFor(receiver, notice));
    for (const notice of wanted)
      sql.run(
        "INSERT INTO outbox VALUES (NULL, ?1, ?2, ?3, ?3, 0, ?4)",
        newId("msg"),
        receiver.id,
        clock.now(),
        JSON.stringify(asToldTo(receiver, notice)),
      );
    if (wanted.length > 0)
      dropWhere(sql, receiver.id, "full", "ORDER BY serial DESC LIMIT -1 OFFSET ?", MAX_WAITING);
  }
}

/** The receivers that have messages, and when each may next be tried. Soonest first. */
export function dueTimes(sql: Sql): { receiver: string; at: number }[] {
  return sql
    .all<{ receiver: string; at: number }>("SELECT receiver, min(due_at) AS at FROM outbox GROUP BY receiver")
    .map(({ receiver, at }) => ({ receiver, at: Math.max(at, historyOf(sql, receiver).resumesAt) }))
    .sort((a, b) => a.at - b.at);
}

export function nextMessage({ sql, clock }: Host, receiver: string): OutboxMessage | undefined {
  const query = "SELECT * FROM outbox WHERE receiver = ? AND due_at <= ? ORDER BY due_at, serial LIMIT 1";
  return sql.all<OutboxMessage>(query, receiver, clock.now())[0];
}

export function recordDelivery({ sql, clock }: Host, { serial, receiver }: OutboxMessage): void {
  sql.run("DELETE FROM outbox WHERE serial = ?", serial);
  amend(sql, receiver, ({ delivered }) => ({
    delivered: delivered + 1,
    last_delivered_at: timestamp(clock.now()),
  }));
}

/** Each message backs off by itself, so one that a receiver chokes on keeps no other from it. */
export function recordFailure({ sql, clock }: Host, message: OutboxMessage, failure: PostFailure): void {
  const { serial, receiver, tries } = message;
  const { error, status, pause = 0 } = failure;
  const now = clock.now();
  const backOff = Math.min(FIRST_BACK_OFF * 2 ** tries, LONGEST_BACK_OFF);
  sql.run("UPDATE outbox SET tries = tries + 1, due_at = ? WHERE serial = ?", now + backOff, serial);
  amend(sql, receiver, () => ({
    last_failure: { at: timestamp(now), error },
    resumesAt: now + Math.min(Math.max(pause, SECOND), LONGEST_BACK_OFF),
  }));
  log("notification_failed", { receiver, message_id: message.id, tries: tries + 1, error });
  if (status === 410) drop(sql, receiver, [serial], "refused");
  else if (message.created_at < now - GIVE_UP_AFTER)
    dropWhere(sql, receiver, "expired", "AND created_at < ?", now - GIVE_UP_AFTER);
}

/** A waiting message is still sent, without the call's values. */
export const eraseMessages: Eraser = ({ sql, commit }, { actionId, receiptIds }) =>
  commit(() =>
    sql.run(
      `UPDATE outbox
      SET notice = json_replace(notice, '$.data.target', NULL, '$.data.amount', NULL, '$.data.summary', NULL, '$.data.comment', NULL,
         '$.data.money', NULL, '$.data.intent', NULL, '$.data.reason', NULL)
      WHERE notice ->> '$.data.action_id' = ? OR notice ->> '$.data.receipt_id' IN (SELECT value FROM json_each(?))`,
      actionId,
      JSON.stringify(receiptIds),
    ),
  );

/** For a receiver that the policy no longer has. */
export function forgetReceiver(sql: Sql, receiver: string): void {
  sql.run("DELETE FROM outbox WHERE receiver = ?", receiver);
  sql.run("DELETE FROM receivers WHERE id = ?", receiver);
}

export interface ReceiverStatus extends Omit<History, "resumesAt"> {
  id: string;
  waiting: number;
}

export function outboxStatus(sql: Sql, receivers: string[]): ReceiverStatus[] {
  return receivers.map((id) => {
    const { resumesAt, ...history } = historyOf(sql, id);
    const [row] = sql.all<{ count: number }>("SELECT count(*) AS count FROM outbox WHERE receiver = ?", id);
    return { id, waiting: row?.count ?? 0, ...history };
  });
}

export const outboxBacklog: QueueLengths = ({ sql }) => ({
  notifications: sql.all<{ count: number }>("SELECT count(*) AS count FROM outbox")[0]?.count ?? 0,
});
