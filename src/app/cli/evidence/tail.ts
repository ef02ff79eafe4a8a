import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { SECOND } from "../../../kernel/model/time.ts";
import { type Client, connect, Refused } from "../client.ts";
import { Failure } from "../failure.ts";
import { readJsonFile, writePrivateJson } from "../files.ts";
import { output, plain } from "../output.ts";
import { type ExportedRecord, FORMATS, type FormatName } from "./formats.ts";

const POLL_EVERY = SECOND;
const RETRY_AFTER = 5 * SECOND;
const cursorFileSchema = z.object({ cursor: z.string() });

export interface TailFlags {
  cursor?: string;
  cursorFile?: string;
  fromStart?: boolean;
  once?: boolean;
  format?: FormatName;
}

interface Entries {
  items: ExportedRecord[];
  next: string;
}

/** Whether the gateway was only out of reach, which a long-running command retries. */
export function isTransient(error: unknown): error is Failure {
  return error instanceof Refused ? error.code === "unavailable" : error instanceof Failure;
}

async function nextPage(client: Client, cursor: string | undefined, retries: boolean): Promise<Entries> {
  for (;;) {
    try {
      return await client.get<Entries>("/ledger/entries", { cursor });
    } catch (error) {
      if (!retries || !isTransient(error)) throw error;
      console.error(plain(`${error.message} Trying again.`));
      await sleep(RETRY_AFTER);
    }
  }
}

function write(text: string): Promise<void> {
  return new Promise((resolve, reject) =>
    process.stdout.write(text, (error) => (error ? reject(error) : resolve())),
  );
}

function firstCursor({ cursor, cursorFile, fromStart }: TailFlags): string | undefined {
  if (cursor) return cursor;
  if (cursorFile && existsSync(cursorFile))
    return readJsonFile(cursorFile, cursorFileSchema, "a cursor file").cursor;
  return fromStart ? undefined : "end";
}

export async function tailLedger(flags: TailFlags): Promise<void> {
  const { cursorFile, once, format = output.json ? "jsonl" : "text" } = flags;
  const client = connect();
  const { header, line } = FORMATS[format];
  let cursor = firstCursor(flags);
  await write(header);
  for (let pages = 0; ; pages++) {
    const { items, next } = await nextPage(client, cursor, !once && pages > 0);
    if (format === "text") items.sort((a, b) => a.receipt.recorded_at.localeCompare(b.receipt.recorded_at));
    await write(items.map(line).join(""));
    // Saved after the entries are out: a crash in between repeats them, and loses none.
    if (cursorFile && (next !== cursor || pages === 0)) writePrivateJson(cursorFile, { cursor: next });
    cursor = next;
    if (items.length > 0) continue;
    if (once) break;
    await sleep(POLL_EVERY);
  }
  if (!cursorFile) console.error(`To go on from here: --cursor ${cursor}`);
}
