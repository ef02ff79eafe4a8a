import { spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { Failure } from "./failure.ts";

const WRANGLER = join(
  dirname(createRequire(import.meta.url).resolve("wrangler/package.json")),
  "bin",
  "wrangler.js",
);

export interface WranglerRun {
  /** Secrets go here, and never into an argument, which other users can see. */
  input?: string;
  env?: Record<string, string>;
}

/** Runs the wrangler that this package depends on. It is never left waiting for an answer. */
export async function tryWrangler(
  args: string[],
  { input = "", env }: WranglerRun = {},
): Promise<{ ok: boolean; stdout: string; stderr: string }> {
  const quiet = { WRANGLER_SEND_METRICS: "false", WRANGLER_HIDE_BANNER: "true", NO_COLOR: "1" };
  const child = spawn(process.execPath, [WRANGLER, ...args], { env: { ...process.env, ...quiet, ...env } });
  child.stdin.on("error", () => {}).end(input);
  const [stdout, stderr, [code]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "exit"),
  ]);
  return { ok: code === 0, stdout, stderr };
}

/** Gives what it printed, or fails with that. */
export async function wrangler(args: string[], run?: WranglerRun): Promise<string> {
  const { ok, stdout, stderr } = await tryWrangler(args, run);
  if (ok) return stdout;
  throw new Failure(
    `wrangler ${args.join(" ")} failed. It is safe to run this command again.\n${(stderr || stdout).trim()}`,
  );
}
