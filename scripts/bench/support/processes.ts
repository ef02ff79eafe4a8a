import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { Client } from "../../../src/app/cli/client.ts";
import { BIN } from "../../../test/support/cli.ts";
import { temporaryDir } from "../../../test/support/gateway.ts";
import { PAY_SECRET } from "../../../test/support/payments-policy.ts";

export const machine = () =>
  `${cpus().length} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.versions.node}`;

/** Starts a server that writes `DIR/dev.json` when it is ready. Its log is written, and thrown away. */
export async function startServer(argsFor, env = {}) {
  const dir = temporaryDir();
  const child = spawn(process.execPath, argsFor(dir), {
    env: { ...process.env, ...env },
    stdio: ["ignore", "ignore", "inherit"],
  });
  const exited = once(child, "exit");
  const end = () => child.kill();
  process.on("exit", end);
  child.once("exit", () => process.off("exit", end));
  while (!existsSync(join(dir, "dev.json"))) {
    if (child.exitCode !== null) throw new Error("The server did not start.");
    await setTimeout(20);
  }
  const ready = JSON.parse(readFileSync(join(dir, "dev.json"), "utf8"));
  async function stop() {
    child.kill();
    await exited;
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  }
  return { ...ready, dir, pid: child.pid, port: Number(new URL(ready.url).port), stop };
}

/** The real `countersign dev`, in its own process. */
export async function startDev(policy, flags = []) {
  const server = await startServer(
    (dir) => {
      writeFileSync(join(dir, "policy.yaml"), policy);
      return [BIN, "dev", "--policy", join(dir, "policy.yaml"), "--dir", dir, "--port", "0", ...flags];
    },
    { UPSTREAM_PAY: PAY_SECRET },
  );
  const admin = new Client(server.url, server.admin_key);
  const register = (id) => admin.post("/principals", { id, kind: "agent", roles: ["support"] });
  return { ...server, admin, register };
}

/** A process and its children, by program: CPU time so far in µs, and resident memory in MB. Linux only. */
export function usageOf(pid) {
  const children = execFileSync("pgrep", ["-P", String(pid)], { encoding: "utf8" })
    .trim()
    .split("\n");
  const usage = {};
  for (const one of [pid, ...children]) {
    const [, name, rest] = /\((.*)\) (.*)/.exec(readFileSync(`/proc/${one}/stat`, "utf8"));
    const fields = rest.split(" ").map(Number);
    const program = /workerd|redis/.exec(name)?.[0] ?? "node";
    usage[program] ??= { cpu: 0, memory: 0 };
    usage[program].cpu += (fields[11] + fields[12]) * 10_000;
    usage[program].memory += (fields[21] * 4096) / 1e6;
  }
  return usage;
}
