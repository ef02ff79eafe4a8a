import type { Sql } from "../runtime/sql.ts";
import type { Attempt } from "./attempts.ts";

/** A row is written again whenever one of its attempts ends, so it is kept to a few pages. */
const ROW_LENGTH = 16 * 1024;
const RECENT_ROWS = 16;

/** "ID TIME JSON". The time is when its Worker was last heard from. */
type Line = string;

/** Parsed, since a slice would keep its whole line in memory. */
const idOf = (line: Line): string => JSON.parse(`"${line.slice(0, line.indexOf(" "))}"`);
const timeOf = (line: Line): number => Number(line.split(" ", 2)[1]);
const attemptOf = (line: Line): Attempt => JSON.parse(line.slice(line.indexOf("{")));

function inRows(lines: Line[]): Line[][] {
  const rows: Line[][] = [];
  let room = 0;
  for (const line of lines) {
    if (line.length > room) {
      rows.push([]);
      room = ROW_LENGTH;
    }
    rows.at(-1)?.push(line);
    room -= line.length;
  }
  return rows;
}

/**
 * The calls in flight. Those of one group commit share a row, and take over the rows of those that end in it,
 * so a busy shard writes a fraction of a row for a call. It is changed only inside a commit.
 */
export class OpenAttempts {
  readonly #sql: Sql;
  /** Where each saved attempt is, by its id. */
  readonly #places = new Map<string, { row: number; heardAt: number }>();
  /** What this group commit has changed, in order. Null ends an attempt. */
  #changes: [string, Line | null][] = [];
  #lastRow = 0;
  /** The rows last read or written, which are nearly always the next ones wanted. */
  readonly #recent = new Map<number, Line[]>();

  constructor(sql: Sql) {
    this.#sql = sql;
    this.load();
  }

  /** Forgets whatever is not in storage. */
  load(): void {
    this.#places.clear();
    this.#changes = [];
    this.#recent.clear();
    for (const { row } of this.#sql.all<{ row: number }>("SELECT row FROM attempts ORDER BY row")) {
      this.#place(row, this.#linesOf(row));
      this.#lastRow = row;
    }
  }

  has(id: string): boolean {
    const change = this.#changeOf(id);
    return change === undefined ? this.#places.has(id) : change !== null;
  }

  find(id: string): Attempt | undefined {
    const line = this.#lineOf(id);
    return line ? attemptOf(line) : undefined;
  }

  /** Opens the attempt, or replaces it. */
  put(attempt: Attempt, heardAt: number): void {
    const { id } = attempt.trace.receipt;
    this.#changes.push([id, `${id} ${heardAt} ${JSON.stringify(attempt)}`]);
  }

  /** Ends the attempt and returns it. */
  take(id: string): Attempt | undefined {
    const attempt = this.find(id);
    if (attempt) this.#changes.push([id, null]);
    return attempt;
  }

  /** Each one's id, and when its Worker was last heard from, the longest ago first. */
  list(): { id: string; heardAt: number }[] {
    const times = new Map([...this.#places].map(([id, { heardAt }]) => [id, heardAt]));
    for (const [id, line] of this.#changes) {
      if (line) times.set(id, timeOf(line));
      else times.delete(id);
    }
    return [...times].map(([id, heardAt]) => ({ id, heardAt })).sort((a, b) => a.heardAt - b.heardAt);
  }

  /** Runs one transaction of the group. If it throws, its changes are taken back. */
  transaction<Result>(work: () => Result): Result {
    const before = this.#changes.length;
    try {
      return this.#sql.transaction(work);
    } catch (error) {
      this.#changes.length = before;
      throw error;
    }
  }

  /** Writes the group's changes. It must run in the same transaction as they did. */
  save(): void {
    const changes = new Map(this.#changes.splice(0));
    const freed = [...new Set([...changes.keys()].flatMap((id) => this.#places.get(id)?.row ?? []))];
    const staying = freed.flatMap((row) => this.#linesOf(row)).filter((line) => !changes.has(idOf(line)));
    for (const id of changes.keys()) this.#places.delete(id);
    for (const lines of inRows([...staying, ...[...changes.values()].filter((line) => line !== null)])) {
      const row = freed.pop() ?? ++this.#lastRow;
      this.#sql.run("INSERT OR REPLACE INTO attempts VALUES (?, ?)", row, lines.join("\n"));
      this.#place(row, lines);
      this.#keep(row, lines);
    }
    for (const row of freed) {
      this.#sql.run("DELETE FROM attempts WHERE row = ?", row);
      this.#recent.delete(row);
    }
  }

  #place(row: number, lines: Line[]): void {
    for (const line of lines) this.#places.set(idOf(line), { row, heardAt: timeOf(line) });
  }

  #changeOf(id: string): Line | null | undefined {
    return this.#changes.findLast(([changed]) => changed === id)?.[1];
  }

  #lineOf(id: string): Line | null | undefined {
    const change = this.#changeOf(id);
    const place = change === undefined ? this.#places.get(id) : undefined;
    return place ? this.#linesOf(place.row).find((line) => line.startsWith(`${id} `)) : change;
  }

  #linesOf(row: number): Line[] {
    const known = this.#recent.get(row);
    if (known) return known;
    const [stored] = this.#sql.all<{ lines: string }>("SELECT lines FROM attempts WHERE row = ?", row);
    return this.#keep(row, stored?.lines.split("\n") ?? []);
  }

  #keep(row: number, lines: Line[]): Line[] {
    if (this.#recent.size >= RECENT_ROWS) this.#recent.clear();
    this.#recent.set(row, lines);
    return lines;
  }
}
