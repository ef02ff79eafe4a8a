import type { Recycled } from "../model/evidence.ts";
import { artifactHash, type Payload } from "../model/payload.ts";

/** A row and a bound value hold 2 MB, and a character takes up to 4 bytes. */
const PART = /.{1,400000}/gsu;
/** An item is at most 200 characters, and one that JSON escapes takes 6 bytes. */
const ITEMS_AT_ONCE = 1500;
const LISTED_RECYCLED = 50;

/** Two submissions of one work can race, so each has an id of its own until the shard has chosen. */
export interface SubmissionKey {
  workId: string;
  submission: string;
}

export async function saveSubmittedPayload(
  database: D1Database,
  key: SubmissionKey,
  source: string,
): Promise<void> {
  const insert = database.prepare("INSERT OR REPLACE INTO work_payloads VALUES (?, ?, ?, ?)");
  const parts = source.match(PART) ?? [];
  await database.batch(parts.map((text, part) => insert.bind(key.workId, key.submission, part, text)));
}

/** Empty if the payload has been lost, which phase 1 then finds as it finds any other change. */
export async function storedPayload(database: D1Database, key: SubmissionKey): Promise<string> {
  const { results } = await database
    .prepare("SELECT text FROM work_payloads WHERE work_id = ? AND submission = ? ORDER BY part")
    .bind(key.workId, key.submission)
    .all<{ text: string }>();
  return results.map(({ text }) => text).join("");
}

export async function dropPayload(database: D1Database, key: SubmissionKey): Promise<void> {
  await database
    .prepare("DELETE FROM work_payloads WHERE work_id = ? AND submission = ?")
    .bind(key.workId, key.submission)
    .run();
}

/** Remembers a payload's receipts and artifacts, and gives those that an earlier work of the agent had. */
export async function noteItems(
  database: D1Database,
  { agent, workId }: { agent: string; workId: string },
  { claims, artifacts = [] }: Payload,
): Promise<Recycled> {
  const items = [...new Set([...artifacts.map(artifactHash), ...claims.map(({ receipt_id }) => receipt_id)])];
  const insert = database.prepare("INSERT OR IGNORE INTO work_items SELECT ?1, value, ?2 FROM json_each(?3)");
  // CROSS JOIN fixes the order, so the cost follows this payload and not the agent's history.
  const select = database.prepare(
    "SELECT item, work_id FROM json_each(?3) CROSS JOIN work_items ON agent = ?1 AND item = value WHERE work_id != ?2",
  );
  const statements: D1PreparedStatement[] = [];
  for (let from = 0; from < items.length; from += ITEMS_AT_ONCE) {
    const values = [agent, workId, JSON.stringify(items.slice(from, from + ITEMS_AT_ONCE))];
    statements.push(insert.bind(...values), select.bind(...values));
  }
  const answers = statements.length > 0 ? await database.batch<Recycled["first"][number]>(statements) : [];
  const recycled = answers.flatMap(({ results }) => results);
  return { count: recycled.length, first: recycled.slice(0, LISTED_RECYCLED) };
}

/** The works in which an agent first claimed any of the receipts. */
export async function firstClaimants(
  database: D1Database,
  agent: string,
  receiptIds: string[],
): Promise<string[]> {
  const rows = await database
    .prepare(
      "SELECT DISTINCT work_id FROM json_each(?2) CROSS JOIN work_items ON agent = ?1 AND item = value",
    )
    .bind(agent, JSON.stringify(receiptIds))
    .raw<[string]>();
  return rows.flat();
}

export async function forgetWorks(database: D1Database, ids: string[]): Promise<void> {
  await database.batch(
    ["work_payloads", "work_items"].map((table) =>
      database
        .prepare(`DELETE FROM ${table} WHERE work_id IN (SELECT value FROM json_each(?))`)
        .bind(JSON.stringify(ids)),
    ),
  );
}
