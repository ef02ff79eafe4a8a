import type { Eraser } from "../../../app/erasure.ts";
import { isJsonObject } from "../../../kernel/model/json/value.ts";
import { documents } from "../../../kernel/runtime/sql.ts";
import { dropPayload, firstClaimants, storedPayload } from "./submissions.ts";
import type { Work } from "./works.ts";

type Submitted = NonNullable<Work["submission"]> & { workId: string };

function claimsAny(payload: string, receiptIds: Set<unknown>): boolean {
  const claims: unknown = payload && JSON.parse(payload).claims;
  return (
    Array.isArray(claims) && claims.some((claim) => isJsonObject(claim) && receiptIds.has(claim.receipt_id))
  );
}

/** Deletes each payload that claims one of the calls. It goes whole, since its prose can repeat any parameter. */
export const erasePayloads: Eraser = async ({ sql, env }, { agent, receiptIds }) => {
  if (sql.all("SELECT 1 FROM works WHERE agent = ? LIMIT 1", agent).length === 0) return;
  const first = await firstClaimants(env.DB, agent, receiptIds);
  if (first.length === 0) return;
  // D1 knows the first work to claim a receipt. Any later one has it among what it recycled.
  const candidates = documents<Submitted>(
    sql,
    `SELECT json_set(doc -> 'submission', '$.workId', id) AS doc FROM works WHERE agent = ? AND doc ->> 'submission' IS NOT NULL
    AND (doc ->> '$.submission.recycled.count' > 0 OR id IN (SELECT value FROM json_each(?)))`,
    agent,
    JSON.stringify(first),
  );
  const erased = new Set(receiptIds);
  for (const { workId, id: submission, recycled } of candidates) {
    const key = { workId, submission };
    const isListed = first.includes(workId) || recycled.first.some(({ item }) => erased.has(item));
    const isListWhole = recycled.count === recycled.first.length;
    if (isListed || (!isListWhole && claimsAny(await storedPayload(env.DB, key), erased)))
      await dropPayload(env.DB, key);
  }
};
