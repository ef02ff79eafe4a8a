import type { ChildProcess } from "node:child_process";
import { join, resolve } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { convertV4MiniflareOptions, Log, Miniflare, type V4WorkerOptions } from "miniflare";
import { migrateD1, migrationWorker } from "./d1.ts";
import "./direct-outbound.ts";
import { endWithThisProcess, spawnedWorkerd } from "./watchdog.ts";

/** The same as in wrangler.toml. */
export const COMPATIBILITY_DATE = "2026-12-01";
const COMPATIBILITY_FLAGS = ["global_fetch_strictly_public"];

export interface RuntimeOptions {
  dir: string;
  /** The bundled Worker. */
  script: string;
  /** Its variables and secrets. */
  vars: Record<string, string>;
  /** More of Miniflare's options for it, such as service bindings. */
  bindings?: Partial<V4WorkerOptions>;
  /** Other Workers to run beside it. */
  workers?: V4WorkerOptions[];
  /** Whether its socket takes a whole URL in each request line, as a proxy's does. */
  takesWholeUrls?: boolean;
  onLog(line: string, level: string): void;
}

export interface Runtime {
  miniflare: Miniflare;
  workerd: ChildProcess | undefined;
  /** The Worker's own socket. Miniflare's front proxy is slower, and normalises paths and headers. */
  port: number;
}

/** Of Miniflare's own log, only the emails that it stands in for are a developer's concern. */
class EmailLog extends Log {
  readonly #onLog: RuntimeOptions["onLog"];

  constructor(onLog: RuntimeOptions["onLog"]) {
    super();
    this.#onLog = onLog;
  }

  override logWithLevel(_level: number, message: string): void {
    if (message.includes("send_email binding")) this.#onLog(stripVTControlCharacters(message), "info");
  }

  override logReady(): void {}
}

/** Runs the Worker on workerd, with its Durable Objects, D1 and R2 kept in the folder. */
export async function startRuntime({
  dir,
  script,
  vars,
  bindings,
  workers = [],
  takesWholeUrls = false,
  onLog,
}: RuntimeOptions): Promise<Runtime> {
  const gateway = {
    name: "countersign",
    compatibilityDate: COMPATIBILITY_DATE,
    compatibilityFlags: COMPATIBILITY_FLAGS,
    modules: true,
    script,
    bindings: vars,
    durableObjects: {
      CONTROL: { className: "Control", useSQLite: true },
      SHARD: { className: "Shard", useSQLite: true },
    },
    d1Databases: { DB: "countersign" },
    r2Buckets: { BUCKET: "countersign" },
    // Miniflare logs a message and keeps it in a file. Nothing is delivered.
    email: { send_email: [{ name: "UPSTREAM_EMAIL" }] },
    cacheAPI: false,
    unsafeDirectSockets: [{ host: "127.0.0.1", port: 0, proxy: takesWholeUrls }],
    ...bindings,
  } as V4WorkerOptions;
  const miniflare = new Miniflare(
    convertV4MiniflareOptions({
      cf: false,
      telemetry: { enabled: false },
      host: "127.0.0.1",
      port: 0,
      resourcePersistencePath: join(resolve(dir), "state"),
      log: new EmailLog(onLog),
      handleStructuredLogs: ({ message, level }) => onLog(message, level),
      workers: [gateway, migrationWorker(gateway), ...workers],
    }),
  );
  try {
    const workerd = await spawnedWorkerd(() => miniflare.ready);
    if (workerd) endWithThisProcess(workerd);
    await migrateD1(miniflare);
    return { miniflare, workerd, port: Number((await miniflare.unsafeGetDirectURL("countersign")).port) };
  } catch (error) {
    await miniflare.dispose().catch(() => {});
    throw error;
  }
}
