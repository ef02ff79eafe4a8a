import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Failure } from "../failure.ts";

function isRunning(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Two runtimes on one set of files could each spend the same grant. Returns what releases the folder. */
export function claimStateDir(dir: string): () => void {
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  const lock = join(dir, "lock");
  const holder = existsSync(lock) ? Number(readFileSync(lock, "utf8")) : 0;
  if (isRunning(holder)) {
    throw new Failure(
      `Process ${holder} is running a gateway on ${dir}. Stop it, or pass another --dir. If it is not, delete ${lock}.`,
    );
  }
  rmSync(lock, { force: true });
  writeFileSync(lock, String(process.pid), { flag: "wx" });
  rmSync(join(dir, "dev.json"), { force: true });
  return () => rmSync(lock, { force: true });
}
