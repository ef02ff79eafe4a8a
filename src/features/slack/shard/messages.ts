import { MINUTE, SECOND } from "../../../kernel/model/time.ts";
import type { Schema, Sql } from "../../../kernel/runtime/sql.ts";

const FIRST_BACK_OFF = 5 * SECOND;
export const LONGEST_BACK_OFF = 15 * MINUTE;
/** About a day of tries. A message of an action that is still open is never given up. */
const MAX_TRIES = 100;

// A row holds no text. A message is drawn from its action each time, so none can be sent late or out of order.
export const messagesSchema: Schema = {
  name: "slack_messages",
  steps: [
    `CREATE TABLE slack_messages (
      serial INTEGER PRIMARY KEY, action_id TEXT NOT NULL, channel TEXT, person TEXT, nonce TEXT NOT NULL,
      ts TEXT, shown TEXT, is_open INTEGER NOT NULL DEFAULT 1, due_at INTEGER, tries INTEGER NOT NULL DEFAULT 0, error TEXT)`,
    "CREATE INDEX slack_messages_by_action ON slack_messages (action_id)",
    "CREATE INDEX due_slack_messages ON slack_messages (due_at) WHERE due_at IS NOT NULL",
    "CREATE INDEX open_slack_messages ON slack_messages (is_open) WHERE is_open = 1",
  ],
};

export interface Recipient {
  /** Of a direct message, null until it has been posted. */
  channel: string | null;
  person: string | null;
}

export interface MessageRow extends Recipient {
  serial: number;
  action_id: string;
  nonce: string;
  /** Slack's id for it. Null until it has been posted. */
  ts: string | null;
  /** The hash of what it says in Slack. */
  shown: string | null;
  tries: number;
}

export function addMessages(sql: Sql, now: number, actionId: string, recipients: Recipient[]): void {
  for (const { channel, person } of recipients) {
    // Each new row clears a few of the oldest, once retention has taken their actions.
    sql.run(`DELETE FROM slack_messages WHERE serial IN (SELECT serial FROM slack_messages ORDER BY serial LIMIT 4)
      AND NOT EXISTS (SELECT 1 FROM actions WHERE id = action_id)`);
    const insert =
      "INSERT INTO slack_messages (action_id, channel, person, nonce, due_at) VALUES (?, ?, ?, ?, ?)";
    sql.run(insert, actionId, channel, person, crypto.randomUUID(), now);
  }
}

/** One that is backing off keeps its time. */
export function markDue(sql: Sql, now: number, actionId: string): void {
  sql.run("UPDATE slack_messages SET due_at = ? WHERE action_id = ? AND due_at IS NULL", now, actionId);
}

export function hasMessage(sql: Sql, actionId: string, nonce: string): boolean {
  return (
    sql.all("SELECT 1 FROM slack_messages WHERE action_id = ? AND nonce = ?", actionId, nonce).length > 0
  );
}

export function dueMessage(sql: Sql, now: number): MessageRow | undefined {
  return sql.all<MessageRow>(
    "SELECT * FROM slack_messages WHERE due_at <= ? ORDER BY due_at LIMIT 1",
    now,
  )[0];
}

export function nextDueAt(sql: Sql): number | null {
  const query = "SELECT min(due_at) AS at FROM slack_messages WHERE due_at IS NOT NULL";
  return sql.all<{ at: number | null }>(query)[0]?.at ?? null;
}

/** Those of actions that can still be decided or used. A negative limit is none. */
export function openMessages(sql: Sql, limit = -1): MessageRow[] {
  return sql.all("SELECT * FROM slack_messages WHERE is_open = 1 LIMIT ?", limit);
}

export function recordCurrent(sql: Sql, { serial }: MessageRow, isOpen: boolean): void {
  const update =
    "UPDATE slack_messages SET due_at = NULL, is_open = ?, tries = 0, error = NULL WHERE serial = ?";
  sql.run(update, Number(isOpen), serial);
}

/** It stays due, since its action may have changed meanwhile. */
export function recordSent(sql: Sql, { serial, channel, ts, shown }: MessageRow): void {
  sql.run(
    "UPDATE slack_messages SET channel = ?, ts = ?, shown = ? WHERE serial = ?",
    channel,
    ts,
    shown,
    serial,
  );
}

/** Slack may have taken an update whose answer was lost, so what the message says is no longer known. */
export function recordUnsent(sql: Sql, now: number, row: MessageRow, error: string, isOpen: boolean): void {
  const dueAt = now + Math.min(FIRST_BACK_OFF * 2 ** row.tries, LONGEST_BACK_OFF);
  sql.run(
    "UPDATE slack_messages SET due_at = ?, is_open = ?, shown = NULL, tries = tries + 1, error = ? WHERE serial = ?",
    isOpen || row.tries < MAX_TRIES ? dueAt : null,
    Number(isOpen),
    error,
    row.serial,
  );
}

export function forgetMessages(sql: Sql): void {
  sql.run("DELETE FROM slack_messages");
}

export interface Backlog {
  /** A channel's id or a person's. */
  to: string;
  waiting: number;
  error: string | null;
}

export function backlogOf(sql: Sql): Backlog[] {
  return sql.all(`SELECT coalesce(person, channel) AS "to", count(*) AS waiting, max(error) AS error
    FROM slack_messages WHERE due_at IS NOT NULL GROUP BY 1`);
}
