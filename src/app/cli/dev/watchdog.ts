import { type ChildProcess, spawn } from "node:child_process";
import { subscribe, unsubscribe } from "node:diagnostics_channel";

/** Miniflare does not tell which process it started, so this listens for it. */
export async function spawnedWorkerd(start: () => Promise<unknown>): Promise<ChildProcess | undefined> {
  const children: ChildProcess[] = [];
  const listen = (message: unknown): void =>
    void children.push((message as { process: ChildProcess }).process);
  subscribe("child_process", listen);
  await start().finally(() => unsubscribe("child_process", listen));
  return children.findLast((child) => child.spawnfile?.includes("workerd"));
}

/** Ends a child when this process dies, even by SIGKILL, so that no orphan keeps the state open. */
export function endWithThisProcess(child: ChildProcess): void {
  // On Windows, Node puts its children in a job object, which ends with it.
  if (process.platform === "win32") return;
  // `read` returns when its pipe closes, which happens when this process ends.
  const watchdog = spawn("/bin/sh", ["-c", `read _; kill -9 ${child.pid}`], {
    stdio: ["pipe", "ignore", "ignore"],
  });
  child.once("exit", () => watchdog.kill("SIGKILL"));
}

/** npm passes a signal to its shell, which ends without passing it on. The port would stay taken. */
export function endWithNpmStart(): void {
  const { npm_package_name, npm_lifecycle_event } = process.env;
  if (npm_package_name !== "countersign" || npm_lifecycle_event !== "start") return;
  const shell = process.ppid;
  setInterval(() => process.ppid === shell || process.exit(), 200).unref();
}
