import type { Env } from "./env.ts";
import type { Sql, SqlValue } from "./sql.ts";
import { type Stubs, stubsOf } from "./stubs.ts";

export interface Clock {
  now(): number;
  /** Returns a function that cancels it. */
  after(milliseconds: number, work: () => void): () => void;
}

/** All that Control and a shard take from the platform. A simulation supplies its own. */
export interface Host {
  env: Env;
  sql: Sql;
  clock: Clock;
  stubs: Stubs;
  setAlarm(at: number | null): void;
  databaseSize(): number;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after(milliseconds, work) {
    const timer = setTimeout(work, milliseconds);
    return () => clearTimeout(timer);
  },
};

export function sleep(clock: Clock, milliseconds: number): Promise<void> {
  return new Promise((resolve) => clock.after(milliseconds, resolve));
}

/** The work's result, or undefined if it takes longer. The work itself goes on. */
export function within<Result>(
  clock: Clock,
  milliseconds: number,
  work: Promise<Result>,
): Promise<Result | undefined> {
  return new Promise((resolve, reject) => {
    const cancel = clock.after(milliseconds, () => resolve(undefined));
    work.then(resolve, reject).finally(cancel);
  });
}

export function durableHost({ storage }: DurableObjectState, env: Env): Host {
  const all = <Row>(query: string, ...values: SqlValue[]): Row[] =>
    storage.sql.exec<Row & Record<string, SqlStorageValue>>(query, ...values).toArray();
  let written = 0;
  const run = (query: string, ...values: SqlValue[]): void => {
    written += storage.sql.exec(query, ...values).rowsWritten;
  };
  return {
    env,
    sql: { all, run, writes: () => written, transaction: (work) => storage.transactionSync(work) },
    clock: systemClock,
    stubs: stubsOf(env),
    setAlarm: (at) => void (at === null ? storage.deleteAlarm() : storage.setAlarm(at)),
    databaseSize: () => storage.sql.databaseSize,
  };
}
