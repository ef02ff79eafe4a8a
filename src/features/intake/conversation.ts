import type { UpstreamRequest } from "../../kernel/model/action/action.ts";
import type { Origin } from "../../kernel/model/action/origin.ts";
import { parseOwnJson } from "../../kernel/model/json/parse.ts";
import type { JsonObject } from "../../kernel/model/json/value.ts";
import { type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { HOUR } from "../../kernel/model/time.ts";

export const LIFETIME = HOUR;
export const MAX_ROUNDS = 20;
export const MAX_WORDS_LENGTH = 2000;
const MAX_OPEN = 100;
const MAX_STORED_LENGTH = 256 * 1024;

export type Place = "path" | "query" | "body";
export type Values = Record<Place, JsonObject>;

export interface Question {
  /** The field's name, or `operation`. */
  name: string;
  text: string;
}

export interface Conversation {
  id: string;
  agent: string;
  session?: string;
  expiresAt: number;
  /** How many messages it has taken. */
  round: number;
  /** The hash of the latest, by which a repeat is known. */
  lastMessage: string;
  origin: Origin;
  /** All that the requester has said in free text. A value must come from here or from `parameters`. */
  words: string[];
  operation: string | null;
  choices: string[];
  values: Values;
  /** Values that were given by name alone, before the operation was known. */
  unplaced: JsonObject;
  /** Optional fields that the requester chose to leave out. */
  declined: string[];
  questions: Question[];
  /** Fixed once the intent is complete, so that every later try proposes the same. */
  request: (Omit<UpstreamRequest, "body"> & { body: string }) | null;
  actionId: string | null;
}

/** To an agent, another agent's conversation does not exist. Nor does another session's, since its action would change hands. */
export async function findConversation(
  database: D1Database,
  { id, agent, session, now }: Pick<Conversation, "id" | "agent" | "session"> & { now: number },
): Promise<Conversation | null> {
  const doc = await database
    .prepare(
      "SELECT doc FROM intakes WHERE id = ? AND agent = ? AND doc ->> '$.session' IS ? AND expires_at > ?",
    )
    .bind(id, agent, session ?? null, now)
    .first<string>("doc");
  return doc === null ? null : parseOwnJson(doc);
}

/** Deletes expired conversations, and refuses if the agent has too many open ones. */
export async function checkOpenLimit(
  database: D1Database,
  agent: string,
  now: number,
): Promise<Refusal | null> {
  const [, counted] = await database.batch<{ open: number }>([
    database.prepare("DELETE FROM intakes WHERE expires_at <= ?").bind(now),
    database.prepare("SELECT count(*) AS open FROM intakes WHERE agent = ? AND is_open = 1").bind(agent),
  ]);
  if ((counted?.results[0]?.open ?? 0) < MAX_OPEN) return null;
  return refuse(
    "rate_limited",
    `This agent has ${MAX_OPEN} unfinished conversations. Each ends after an hour.`,
  );
}

/** Saves a round unless another message has taken that round meanwhile: then it returns false. */
export async function saveRound(
  database: D1Database,
  conversation: Conversation,
): Promise<boolean | Refusal> {
  const { id, agent, request, round, expiresAt } = conversation;
  const doc = JSON.stringify(conversation);
  if (doc.length > MAX_STORED_LENGTH)
    return refuse("too_large", "The conversation has grown too large. Send the request to /actions instead.");
  const { meta } = await database
    .prepare(
      `INSERT INTO intakes VALUES (?, ?, ?, ?, ?, ?)
       ON CONFLICT (id) DO UPDATE SET is_open = excluded.is_open, round = excluded.round, doc = excluded.doc
       WHERE round = excluded.round - 1`,
    )
    .bind(id, agent, request ? 0 : 1, round, expiresAt, doc)
    .run();
  return meta.changes > 0;
}

export async function saveActionId(database: D1Database, id: string, actionId: string): Promise<void> {
  await database
    .prepare("UPDATE intakes SET doc = json_set(doc, '$.actionId', ?) WHERE id = ?")
    .bind(actionId, id)
    .run();
}

export async function deleteConversation(database: D1Database, id: string): Promise<void> {
  await database.prepare("DELETE FROM intakes WHERE id = ?").bind(id).run();
}
