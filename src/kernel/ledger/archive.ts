import { hashBytes } from "../model/hash.ts";
import type { Host } from "../runtime/host.ts";
import type { LedgerRow } from "./ledger.ts";

export const SEGMENTS_TABLE = `CREATE TABLE segments (
  start INTEGER PRIMARY KEY, until INTEGER NOT NULL, key TEXT NOT NULL, hash TEXT NOT NULL,
  lowest_id TEXT NOT NULL, highest_id TEXT NOT NULL, newest_at TEXT NOT NULL, kept_key TEXT NOT NULL, kept_since TEXT)`;

/** A run of entries in R2: one object of signed lines, which never changes, and one of what is kept beside them. */
export interface Segment {
  start: number;
  until: number;
  key: string;
  hash: string;
  lowest_id: string;
  highest_id: string;
  newest_at: string;
  kept_key: string;
  /** The time of the oldest entry that still has something kept beside it. Null when none has. */
  kept_since: string | null;
}

/** What was beside one entry. */
export interface Kept extends Pick<LedgerRow, "id" | "action" | "notes"> {
  actionId: string | null;
  recordedAt: string;
}

const [ENTRY_START, RECEIPT_START] = ['{"entry":', ',"receipt":'];

export function exportLine({ entry, receipt }: LedgerRow): string {
  return `${ENTRY_START}${entry}${RECEIPT_START}${receipt}}\n`;
}

function rowOf(line: string, position: number): LedgerRow {
  // An entry is flat, and its strings hold no unescaped quote, so the first match is the real one.
  const middle = line.indexOf(RECEIPT_START);
  const receipt = line.slice(middle + RECEIPT_START.length, -1);
  const entry = line.slice(ENTRY_START.length, middle);
  return { position, id: JSON.parse(receipt).id, entry, receipt, action: null, notes: null };
}

/** The part of a ledger that has moved to R2. */
export class Archive {
  readonly #host: Host;

  constructor(host: Host) {
    this.#host = host;
  }

  /** The position of the first entry that the object still holds itself. */
  end(): number {
    const query = "SELECT until FROM segments ORDER BY start DESC LIMIT 1";
    return this.#host.sql.all<{ until: number }>(query)[0]?.until ?? 0;
  }

  segmentAt(position: number): Segment | undefined {
    const query = "SELECT * FROM segments WHERE start <= ? ORDER BY start DESC LIMIT 1";
    const [segment] = this.#host.sql.all<Segment>(query, position);
    return segment && position < segment.until ? segment : undefined;
  }

  /** Ids sort by time, so one or two segments span any id. */
  segmentsSpanning(id: string): Segment[] {
    const query = "SELECT * FROM segments WHERE highest_id >= ?1 AND lowest_id <= ?1 ORDER BY highest_id";
    return this.#host.sql.all<Segment>(query, id);
  }

  firstSegmentReaching(time: string): Segment | undefined {
    const query = "SELECT * FROM segments WHERE newest_at >= ? ORDER BY start LIMIT 1";
    return this.#host.sql.all<Segment>(query, time)[0];
  }

  /** Without what is kept beside them. Throws unless the object is exactly what was sealed. */
  async signedRows({ key, hash, start }: Segment): Promise<LedgerRow[]> {
    const text = await (await this.#host.env.BUCKET.get(key))?.text();
    if (text === undefined) throw new Error(`R2 has no ${key}.`);
    if (hashBytes(text) !== hash) throw new Error(`${key} in R2 is not the segment that was sealed.`);
    return text
      .slice(0, -1)
      .split("\n")
      .map((line, offset) => rowOf(line, start + offset));
  }

  /** An object that is gone has been erased. */
  async kept({ kept_key, kept_since }: Segment): Promise<Kept[]> {
    const object = kept_since === null ? null : await this.#host.env.BUCKET.get(kept_key);
    return object ? JSON.parse(await object.text()) : [];
  }

  async rows(segment: Segment): Promise<LedgerRow[]> {
    const [rows, kept] = await Promise.all([this.signedRows(segment), this.kept(segment)]);
    const byId = new Map(kept.map(({ id, action, notes }) => [id, { action, notes }]));
    return rows.map((row) => ({ ...row, ...byId.get(row.id) }));
  }
}
