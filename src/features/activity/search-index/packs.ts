// D1 bills each row and each index entry that is written. So ordinary calls share a row, a pack, which grows
// with each batch. What is found by its action, changes later or is large has a row of its own in `receipts`.
import { HOUR } from "../../../kernel/model/time.ts";
import type { IndexedOutcome } from "../model/outcome.ts";
import { type IndexKey, type NewRow, rowAsList } from "./index-rows.ts";

/** A pack is of one ledger, one hour and one block of this many positions. At 5 KB a call it is far below D1's 2 MB. */
export const PACK_SIZE = 128;
export const PACK_SPAN = HOUR;
/** How many one statement rewrites or deletes. */
export const PACKS_A_CHUNK = 100;
export const PACKED_OUTCOMES: IndexedOutcome[] = ["succeeded", "failed", "blocked"];

export function belongsInPack({ outcome, action_id, hasSeveral }: NewRow): boolean {
  return PACKED_OUTCOMES.includes(outcome) && action_id === null && !hasSeveral;
}

export function packKeyOf({ at, home, position }: IndexKey): string {
  return `${home}.${Math.floor(at / PACK_SPAN)}.${Math.floor(position / PACK_SIZE)}`;
}

/** FNV-1a, in five characters. A collision only makes a search open a pack for nothing. */
export function targetChecksum(target: string): string {
  let hash = 0x811c9dc5;
  for (let index = 0; index < target.length; index++)
    hash = Math.imul(hash ^ target.charCodeAt(index), 0x01000193);
  return ((hash >>> 0) % 36 ** 5).toString(36).padStart(5, "0");
}

/** A call's list ends in its target's checksum, so that SQL can work out `targets` again. */
function packOf(key: string, rows: NewRow[]): unknown[] {
  const times = rows.map(({ at }) => at);
  const names = rows.flatMap(({ outcome, requester, operation }) => [
    `<${outcome}@${requester}>`,
    `<${outcome}=${operation ?? ""}>`,
  ]);
  const checksums = rows.map(({ target }) => target && targetChecksum(target));
  return [
    key,
    Math.min(...times),
    Math.max(...times),
    [...new Set(names)],
    [...new Set(checksums)].join(""),
    Object.fromEntries(rows.map((row, index) => [row.position, [...rowAsList(row), checksums[index]]])),
  ];
}

export function packsOf(home: string, rows: NewRow[]): unknown[][] {
  const byPack = Map.groupBy(rows, ({ at, position }) => packKeyOf({ at, home, position }));
  return [...byPack].map(([key, within]) => packOf(key, within));
}

/** ?1 is the ledger and ?3 is `packsOf`. Calls are keyed by position, so one that is indexed again replaces itself. */
export function addPacksIf(condition: string): string {
  return `
    INSERT INTO receipt_packs (home, pack_key, first_at, last_at, names, targets, calls)
    SELECT ?1, pack.value ->> 0, pack.value ->> 1, pack.value ->> 2,
      (SELECT ifnull(group_concat(value, ''), '') FROM json_each(pack.value, '$[3]')
        WHERE NOT EXISTS (SELECT 1 FROM receipt_packs WHERE pack_key = pack.value ->> 0 AND instr(names, value))),
      pack.value ->> 4, pack.value -> 5
    FROM json_each(?3) AS pack WHERE ${condition}
    ON CONFLICT (pack_key) DO UPDATE SET
      first_at = min(first_at, excluded.first_at), last_at = max(last_at, excluded.last_at),
      names = names || excluded.names, targets = targets || excluded.targets, calls = json_patch(calls, excluded.calls)`;
}

/** `call` is SQL for what becomes of each `value`: its new list, or null to drop it. */
function rewritePacks(call: string): string {
  return `UPDATE receipt_packs SET (calls, targets) = (
    SELECT json_group_object(key, json(call)), ifnull(group_concat(call ->> 12, ''), '')
    FROM (SELECT key, ${call} AS call FROM json_each(calls)) WHERE call IS NOT NULL)`;
}

const WITHOUT_TEXTS = "json_replace(value, '$[9]', NULL, '$[10]', NULL, '$[11]', NULL, '$[12]', NULL)";

/** Takes a pack's key and a position. */
export const ERASE_PACKED = `${rewritePacks(`iif(value ->> 1 = ?2, ${WITHOUT_TEXTS}, value)`)}
  WHERE pack_key = ?1 AND EXISTS (SELECT 1 FROM json_each(calls) WHERE value ->> 1 = ?2)`;

/** Clears the texts of the calls from ?1 until ?2. */
export const CLEAR_PACKED = `${rewritePacks(`iif(value ->> 0 < ?2, ${WITHOUT_TEXTS}, value)`)}
  WHERE last_at >= ?1 AND last_at < ?2 + ${PACK_SPAN} AND first_at < ?2 AND EXISTS (
    SELECT 1 FROM json_each(calls) WHERE value ->> 0 < ?2 AND coalesce(value ->> 9, value ->> 10, value ->> 11) IS NOT NULL)`;

/** Drops the calls before ?1 from the packs that also have later ones. */
export const TRIM_PACKS = `${rewritePacks("iif(value ->> 0 < ?1, NULL, value)")}, first_at = ?1
  WHERE last_at >= ?1 AND last_at < ?1 + ${PACK_SPAN} AND first_at < ?1`;
