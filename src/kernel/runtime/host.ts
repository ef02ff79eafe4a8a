import type { Feature } from "../feature.ts";
import type { PolicyCache } from "../model/policy/cache.ts";
import type { RunJob } from "../shard/auto-runs.ts";
import { type Clock, systemClock } from "./clock.ts";
import type { Env } from "./env.ts";
import { type Keyring, readKeyring } from "./keyring.ts";
import type { Sql, SqlValue } from "./sql.ts";
import { type Stubs, stubsOf } from "./stubs.ts";

/** What the Worker, Control and the shards all run on. A simulation supplies its own. */
export interface Platform {
  env: Env;
  clock: Clock;
  stubs: Stubs;
  /** Throws a `SecretFault` if one of the gateway's own secrets is missing. */
  keyring(): Keyring;
  policies: PolicyCache;
  features: Feature[];
}

export interface WorkerProps {
  job?: RunJob;
}

/** A Durable Object's platform. */
export interface Host extends Platform {
  sql: Sql;
  setAlarm(at: number | null): void;
  databaseSize(): number;
  /** Resolves when the Worker has finished the call. */
  runInWorker(job: RunJob): Promise<void>;
}

export function platformOf(env: Env, features: Feature[], policies: PolicyCache): Platform {
  let keyring: Keyring | undefined;
  return {
    env,
    clock: systemClock,
    stubs: stubsOf(env),
    keyring() {
      keyring ??= readKeyring(env);
      return keyring;
    },
    policies,
    features,
  };
}

export function durableHost(state: DurableObjectState, platform: Platform): Host {
  const { storage } = state;
  const all = <Row>(query: string, ...values: SqlValue[]): Row[] =>
    storage.sql.exec<Row & Record<string, SqlStorageValue>>(query, ...values).toArray();
  let written = 0;
  const run = (query: string, ...values: SqlValue[]): void => {
    written += storage.sql.exec(query, ...values).rowsWritten;
  };
  return {
    ...platform,
    sql: { all, run, writes: () => written, transaction: (work) => storage.transactionSync(work) },
    setAlarm: (at) => void (at === null ? storage.deleteAlarm() : storage.setAlarm(at)),
    databaseSize: () => storage.sql.databaseSize,
    async runInWorker(job) {
      // Only the Worker's own code can set `props`, so no request from outside can pass for this one.
      const worker: (options: { props: WorkerProps }) => Fetcher = Reflect.get(state.exports, "default");
      await worker({ props: { job } }).fetch("https://run.invalid/", { method: "POST" });
    },
  };
}
