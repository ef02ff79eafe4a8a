import { execFile } from "node:child_process";
import { join } from "node:path";

const ROOT = join(import.meta.dirname, "..", "..");
export const BIN = join(ROOT, "bin", "countersign.js");
/** The same code in a few files; see bundle-cli.ts. */
export const BUNDLED_CLI = join(ROOT, "node_modules", ".cache", "cli", "main.mjs");

/** Keeps commands from the gateway that the developer has logged in to. */
const NO_LOGINS = join(ROOT, "node_modules", ".cache", "no-logins");

/** Runs the command in its own process. `gateway` and `as` set the URL and the key. */
export function countersign(args, { gateway, as = gateway?.admin, cwd, env, input = "" } = {}) {
  const connection = {
    COUNTERSIGN_URL: gateway?.url ?? "",
    COUNTERSIGN_KEY: as?.key ?? "",
    XDG_CONFIG_HOME: NO_LOGINS,
  };
  const options = { cwd, env: { ...process.env, ...connection, ...env }, maxBuffer: 256 * 1024 * 1024 };
  return new Promise((resolve) => {
    const child = execFile(process.execPath, [BUNDLED_CLI, ...args], options, (error, stdout, stderr) =>
      resolve({
        code: error?.code ?? 0,
        stdout,
        stderr,
        get json() {
          return JSON.parse(stdout);
        },
      }),
    );
    child.stdin.on("error", () => {}).end(input);
  });
}
