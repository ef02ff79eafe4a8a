import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { bundleWorker } from "../../src/app/cli/dev/bundle.ts";
import { startLocalGateway } from "../../src/app/cli/dev/local-gateway.ts";
import { verifyExport } from "../../src/kernel/model/ledger/verify.ts";
import { trustKeys } from "../../src/kernel/model/token/signing.ts";
import { callerOf, rawRequest } from "./caller.ts";

const scripts = new Map();
let serial = 0;

export const temporaryDir = () => mkdtempSync(join(tmpdir(), "countersign-test-"));

/**
 * The gateway on real workerd, started as `countersign dev` starts it.
 * `entry` replaces the Worker's module; `vars`, `bindings` and `workers` go to the runtime.
 */
export async function startGateway({
  policy,
  entry = join(import.meta.dirname, "test-worker.ts"),
  dir = temporaryDir(),
  ...options
} = {}) {
  if (!scripts.has(entry)) scripts.set(entry, await bundleWorker(entry));
  const logs = [];
  const start = (more) =>
    startLocalGateway({
      dir,
      port: 0,
      name: "acme",
      vars: {},
      script: scripts.get(entry),
      onLog: (line) => logs.push(line),
      ...options,
      ...more,
    });
  let local = await start();

  /** Runs a command of test-worker.ts. */
  async function hatch(...command) {
    const reply = await rawRequest(local.url, "/__test", { method: "POST", body: JSON.stringify(command) });
    if (reply.status !== 200) throw new Error(`${command[0]} failed: ${logs.at(-1)}`);
    return reply.json;
  }

  const gateway = {
    dir,
    logs,
    get url() {
      return local.url;
    },
    /** `{url, certificate}`, if it was started with `https: true`. */
    get https() {
      return local.https;
    },
    get runtime() {
      return local.runtime;
    },
    async register(principal) {
      const issued = await gateway.admin.must("POST", "/principals", {
        id: `${principal.kind}-${++serial}`,
        ...principal,
      });
      return callerOf(gateway, issued);
    },
    agent: (roles = ["support"], more = {}) => gateway.register({ kind: "agent", roles, ...more }),
    person: (roles = ["approver"], more = {}) => gateway.register({ kind: "person", roles, ...more }),
    setPolicy: (text) => local.admin.putPolicy(text),
    jwks: async () => (await rawRequest(local.url, "/.well-known/jwks.json")).json,
    /** The whole export, which must verify. */
    async ledger() {
      const { text } = await gateway.admin.api("GET", "/ledger/export");
      const lines = text.trimEnd().split("\n");
      const verdict = await verifyExport(lines, trustKeys(await gateway.jwks()));
      if (!verdict.ok) throw new Error(`The export does not verify: ${JSON.stringify(verdict)}`);
      return { text, lines, receipts: lines.flatMap((line) => JSON.parse(line).receipt ?? []) };
    },
    /** `{object: "control" | "shard" | "shard-1", operation?, when: "before" | "after" | "delayed", times?, error?}` each. */
    setFaults: (...faults) => hatch("setFaults", faults),
    /** Alarms keep real time, so run them by hand afterwards. It cannot be undone. */
    advanceClock: (milliseconds) => hatch("advanceClock", milliseconds),
    /** Timers of exactly this length ring after 50 ms, until it is called with null. */
    timersStarted: () => hatch("timersStarted"),
    retime: (milliseconds, instead = 50) => hatch("retime", milliseconds, instead),
    runAlarm: (object) => hatch("runAlarm", object),
    runSql: (object, query, ...values) => hatch("runSql", object, query, ...values),
    /** The Durable Object requests since the last time, as "<object> <operation>". */
    takeAsked: () => hatch("takeAsked"),
    /** Gives a function that says how many rows the object has written since. */
    async countWrites(object) {
      await hatch("countWrites", object);
      return () => hatch("rowsWritten");
    },
    /** Ends workerd with SIGKILL, does `meanwhile`, and starts it again on the same state. */
    async restart({ meanwhile, ...more } = {}) {
      const { workerd } = local.runtime;
      await Promise.all([once(workerd, "exit"), workerd.kill("SIGKILL")]);
      await local.stop();
      await meanwhile?.();
      local = await start(more);
    },
    async stop() {
      await local.stop();
      rmSync(dir, { recursive: true, force: true });
    },
  };
  gateway.admin = callerOf(gateway, { id: "admin", key: local.adminKey });
  if (policy)
    await gateway.setPolicy(policy).catch((error) => gateway.stop().then(() => Promise.reject(error)));
  return gateway;
}
