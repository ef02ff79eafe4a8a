import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { DatabaseSync } from "node:sqlite";
import { Failure } from "../failure.ts";

const SQLITE_BUSY = 5;

function openDatabase(path: string): DatabaseSync {
  // Node 22 warns on loading that the module is experimental, which is no concern of the user's.
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return new (process.getBuiltinModule("node:sqlite").DatabaseSync)(path);
  } finally {
    process.emitWarning = emitWarning;
  }
}

/**
 * Two runtimes on one set of files could each spend the same grant. Returns what releases the folder.
 * The lock is the operating system's, taken through SQLite, so it ends with its process. A process id
 * would prove nothing: a restarted container hands out the same ones again.
 */
export function claimStateDir(dir: string): () => void {
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  const holderFile = join(dir, "lock");
  const lock = openDatabase(join(dir, "lock.sqlite"));
  try {
    lock.exec("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE");
  } catch (error) {
    lock.close();
    if (!(error instanceof Error && "errcode" in error && error.errcode === SQLITE_BUSY)) throw error;
    const holder = existsSync(holderFile)
      ? `Process ${Number(readFileSync(holderFile, "utf8"))}`
      : "Another process";
    throw new Failure(`${holder} is running a gateway on ${dir}. Stop it, or pass another --dir.`);
  }
  writeFileSync(holderFile, String(process.pid));
  rmSync(join(dir, "dev.json"), { force: true });
  return () => {
    rmSync(holderFile, { force: true });
    lock.close();
  };
}
