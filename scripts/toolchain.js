// Runs on whatever Node the machine has, so it stays plain JavaScript with no dependencies.
import { spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = join(dirname(fileURLToPath(import.meta.url)), "..");

/** Saves stripping types and compiling at each start. Node's default place is shared with other users. */
export const compileCache = join(root, "node_modules", ".cache", "compiled");

function fail(message) {
  console.error(message);
  process.exit(1);
}

function isNewEnough(version) {
  const [major, minor] = version.split(".").map(Number);
  return major > 22 || (major === 22 && minor >= 19);
}

/** The path of a Node that the tools accept: this one, or one installed beside the project. */
export function findNode() {
  if (isNewEnough(process.versions.node)) return process.execPath;
  const prefix = join(root, ".toolchain", "node");
  const node = join(prefix, "bin", "node");
  if (existsSync(node)) return node;
  if (spawnSync("micromamba", ["--version"]).error) {
    fail(
      `Countersign needs Node 22.19 or newer, and this is ${process.versions.node}.\n` +
        "Install Node 24 from https://nodejs.org, or install micromamba and run this again.",
    );
  }
  console.error(`Node ${process.versions.node} is too old. Installing Node 24 into .toolchain …`);
  const install = ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "nodejs=24"];
  if (spawnSync("micromamba", install, { stdio: ["ignore", 2, 2] }).status !== 0) {
    fail("micromamba could not install Node 24. Install it from https://nodejs.org and run this again.");
  }
  return node;
}

export function toolEnvironment(node) {
  return {
    ...process.env,
    PATH: [dirname(node), join(root, "node_modules", ".bin"), process.env.PATH].join(delimiter),
    NODE_COMPILE_CACHE: compileCache,
    WRANGLER_SEND_METRICS: "false",
    CLOUDFLARE_CF_FETCH_ENABLED: "false",
  };
}

/** Runs `npm ci` unless the installed packages came from this very lock file. */
export function installDependencies(node) {
  const stamp = join(root, "node_modules", ".lock-hash");
  const wanted = createHash("sha256")
    .update(readFileSync(join(root, "package-lock.json")))
    .digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
  console.error("Installing dependencies …");
  const options = { cwd: root, env: toolEnvironment(node), stdio: ["ignore", 2, 2], shell: true };
  if (spawnSync("npm ci --include=dev --prefer-offline --no-audit --no-fund", options).status !== 0)
    fail("npm ci failed.");
  writeFileSync(stamp, wanted);
}

/** Becomes `command`, so that signals and the exit code need no go-between. */
export function become(command, args, env) {
  if (process.execve && process.platform !== "win32") process.execve(command, [command, ...args], env);
  const child = spawn(command, args, { env, stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => child.kill(signal));
  child.on("exit", (code) => process.exit(code ?? 1));
}
