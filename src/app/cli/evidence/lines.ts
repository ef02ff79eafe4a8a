import { createReadStream, statSync } from "node:fs";
import { Flaw } from "../../../kernel/model/ledger/export-line.ts";
import { errorMessage } from "../../../kernel/model/text.ts";
import { Failure, wrongUse } from "../failure.ts";
import type { Progress } from "./progress.ts";

/** The longest line is an action with the largest body that a policy can allow. */
const MAX_LINE_LENGTH = 128 * 1024 * 1024;

/** Splits at line feeds alone. `readline` would also split at U+2028, which JSON leaves unescaped in a string. */
export async function* linesOf(
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of chunks) {
    const [end = "", ...lines] = decoder.decode(chunk, { stream: true }).split("\n");
    rest += end;
    if (rest.length > MAX_LINE_LENGTH)
      throw new Flaw("The next line is longer than any that a gateway writes.");
    for (const line of lines) {
      yield rest;
      rest = line;
    }
  }
  if (rest) yield rest;
}

async function* chunksOf(path: string, progress?: Progress): AsyncGenerator<Uint8Array> {
  let read = 0;
  try {
    const size = path === "-" ? 0 : statSync(path).size;
    for await (const chunk of path === "-" ? process.stdin : createReadStream(path)) {
      if (read === 0 && chunk[0] >= 0xfe)
        throw new Failure(`${path} is not UTF-8. Save it in that encoding.`);
      read += chunk.length;
      progress?.show(read / 1e6, size / 1e6);
      yield chunk;
    }
  } catch (error) {
    throw error instanceof Failure ? error : wrongUse(`Cannot read ${path}: ${errorMessage(error)}`);
  }
}

/** `-` is standard input. */
export function fileLines(path: string, progress?: Progress): AsyncGenerator<string> {
  return linesOf(chunksOf(path, progress));
}

/** The first line that is not blank, and then all the lines from the start. */
export async function peek(
  lines: AsyncGenerator<string>,
): Promise<{ first: string; all: AsyncGenerator<string> }> {
  let [blank, first] = [0, ""];
  for (let next = await lines.next(); !next.done; next = await lines.next()) {
    first = next.value.trim();
    if (first) break;
    blank++;
  }
  async function* all(): AsyncGenerator<string> {
    for (; blank > 0; blank--) yield "";
    yield first;
    yield* lines;
  }
  return { first, all: all() };
}
