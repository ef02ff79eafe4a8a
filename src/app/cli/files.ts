import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { extname, join } from "node:path";
import type * as z from "zod";
import { parseJson } from "../../kernel/model/json/parse.ts";
import { isRefusal } from "../../kernel/model/refusal.ts";
import { decodeUtf8, errorMessage } from "../../kernel/model/text.ts";
import { Failure, wrongUse } from "./failure.ts";

/** The checkout, or the installed package. */
export const PACKAGE_ROOT = join(import.meta.dirname, "..", "..", "..");

/** The source in a checkout, and its build in an installed package. */
export const WORKER_ENTRY = join(import.meta.dirname, "..", "..", `index${extname(import.meta.filename)}`);

export function readText(path: string): string {
  let bytes: Uint8Array;
  try {
    bytes = readFileSync(path === "-" ? 0 : path);
  } catch (error) {
    throw wrongUse(`Cannot read ${path}: ${errorMessage(error)}`);
  }
  try {
    return decodeUtf8(bytes);
  } catch {
    throw new Failure(`${path} is not UTF-8. Save it in that encoding.`);
  }
}

/** `what` completes "… is not", as in "a JWKS". */
export function readJsonFile<Value>(path: string, schema: z.ZodType<Value>, what: string): Value {
  const json = parseJson(readText(path), path);
  if (isRefusal(json)) throw new Failure(json.detail);
  const parsed = schema.safeParse(json.value);
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new Failure(
    `${path} is not ${what}: ${[issue?.path.join("."), issue?.message].filter(Boolean).join(": ")}`,
  );
}

/** Readable by its owner alone, and never seen half written. */
export function writePrivateJson(path: string, value: unknown): void {
  writeFileSync(`${path}.new`, `${JSON.stringify(value, null, 2)}\n`, { mode: 0o600, flush: true });
  renameSync(`${path}.new`, path);
}

/** The file's value, which is made and saved on first use. */
export function keptInFile<Value>(path: string, schema: z.ZodType<Value>, make: () => NoInfer<Value>): Value {
  if (!existsSync(path)) writePrivateJson(path, make());
  return readJsonFile(path, schema, "as it was written");
}
