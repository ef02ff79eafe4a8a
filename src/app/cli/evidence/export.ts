import { createWriteStream, renameSync, rmSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import { parseOwnJson } from "../../../kernel/model/json/parse.ts";
import { errorMessage } from "../../../kernel/model/text.ts";
import { connect, Refused, withQuery } from "../client.ts";
import { Failure, wrongUse } from "../failure.ts";
import { show } from "../output.ts";
import { type ExportedRecord, FORMATS, type FormatName } from "./formats.ts";
import { linesOf } from "./lines.ts";
import { Progress } from "./progress.ts";

export interface ExportFlags {
  out?: string;
  format: FormatName;
  since?: string;
  until?: string;
  actions?: boolean;
  policies?: boolean;
}

/** The export's lines as they came. A connection can end cleanly in the middle, so the manifest is looked for. */
async function* wholeExport(response: Response, total: number): AsyncGenerator<string> {
  const progress = new Progress("Exporting", "entries");
  let [entries, last] = [0, ""];
  for await (const line of linesOf(response.body ?? [])) {
    if (line.startsWith('{"entry"')) progress.show(++entries, total);
    last = line;
    yield `${line}\n`;
  }
  progress.clear();
  if (!last.startsWith('{"manifest"')) throw new Error("it ends without its manifest");
}

async function* converted(lines: AsyncIterable<string>, format: FormatName): AsyncGenerator<string> {
  const { header, line: write } = FORMATS[format];
  yield header;
  // An entry waits for the next line, which may be its action.
  let waiting: ExportedRecord | null = null;
  for await (const line of lines) {
    const { entry, receipt, action } = parseOwnJson<Partial<ExportedRecord>>(line);
    if (waiting) yield write({ ...waiting, action });
    waiting = entry && receipt ? { entry, receipt } : null;
  }
}

function failed(error: unknown): Failure {
  return new Failure(`The export failed: ${errorMessage(error)}`);
}

export async function exportLedger({ out, format, ...query }: ExportFlags): Promise<void> {
  if (query.policies && format !== "jsonl") throw wrongUse("--policies needs --format jsonl.");
  // An export that breaks off early takes its headers with it.
  const response = await connect()
    .fetch(withQuery("/gate/v1/ledger/export", query))
    .catch((error) => Promise.reject(error instanceof Refused ? error : failed(error)));
  const entries = Number(response.headers.get("countersign-entries"));
  const lines = wholeExport(response, entries);
  const text = format === "jsonl" ? lines : converted(lines, format);
  // An export that fails must not replace an earlier one, which is evidence.
  const partial = `${out}.partial`;
  try {
    await pipeline(text, out ? createWriteStream(partial) : process.stdout);
    if (out) renameSync(partial, out);
  } catch (error) {
    if (out) rmSync(partial, { force: true });
    throw failed(error);
  }
  if (out) show({ file: out, entries }, () => `Wrote ${entries} entries to ${out}.`);
}
