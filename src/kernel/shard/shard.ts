import { Ledger } from "../ledger/ledger.ts";
import { AlarmJobs } from "../runtime/alarm-jobs.ts";
import type { Askable } from "../runtime/env.ts";
import type { Host } from "../runtime/host.ts";
import { logFault } from "../runtime/log.ts";
import { migrate } from "../runtime/sql.ts";
import { TokenBuckets } from "../runtime/token-buckets.ts";
import { Connections } from "./connections.ts";
import { REFUSAL_RATE } from "./floods.ts";
import { GroupCommit } from "./group-commit.ts";
import { Lease } from "./lease.ts";
import { OpenAttempts } from "./open-attempts.ts";
import { shardJobs, shardOperations, shardSchemas } from "./operations.ts";
import { goesToBucket } from "./replies.ts";
import type { LeasedOperation, ShardOperation, ShardReply, ShardRequest, ShardScope } from "./scope.ts";
import type { Settlement } from "./settle.ts";
import { storageRefusal } from "./storage.ts";
import { Waiters } from "./waiters.ts";

/** A lease can lapse, or a change arrive, between renewing and committing. */
const MAX_LEASE_TRIES = 5;

async function runLeased(
  shard: ShardScope,
  name: string,
  operation: LeasedOperation<never, unknown>,
  input: never,
  epoch: number,
): Promise<ShardReply<unknown>> {
  shard.lease.hear(epoch);
  for (let tries = 0; tries < MAX_LEASE_TRIES; tries++) {
    await shard.lease.keepLive(epoch);
    const reply = await shard.commit((): ShardReply<unknown> | null => {
      // Checked inside the commit: nothing can come between this and the writes.
      const snapshot = shard.lease.live(epoch);
      if (!snapshot) return null;
      if (epoch < snapshot.floor) return { stale: true };
      const scope = { ...shard, snapshot, now: shard.clock.now() };
      return { value: storageRefusal(scope, name) ?? operation.run(scope, input) };
    });
    if (reply) return reply;
  }
  throw new Error("The shard could not keep a lease.");
}

/** A shard on any host. */
export function startShard(host: Host, number: number): Askable & { alarm(): Promise<void> } {
  if (!Number.isInteger(number)) throw new Error("The shard has no number.");
  const parts = host.features.flatMap(({ shard }) => shard?.() ?? []);
  migrate(host.sql, [...shardSchemas, ...parts.flatMap(({ schemas = [] }) => schemas)]);
  const jobs = new AlarmJobs(host, shardJobs(parts));
  const attempts = new OpenAttempts(host.sql);
  const commits = new GroupCommit(host, attempts, () => jobs.soon());
  const ledger = new Ledger(host);
  const operations = new Map<string, ShardOperation>(
    [shardOperations, ...parts.map(({ operations = {} }) => operations)].flatMap(Object.entries),
  );
  const lease = new Lease(host, number, ledger);

  const shard: ShardScope = {
    ...host,
    home: number,
    parts,
    ledger,
    attempts,
    lease,
    recentSnapshot: () => lease.recent(),
    waiters: new Waiters(host.clock),
    connections: new Connections(host.clock),
    floods: new TokenBuckets(REFUSAL_RATE),
    commit: (work) => commits.run(work),
  };

  async function answer({ name, input, epoch }: ShardRequest): Promise<ShardReply<unknown>> {
    const operation = operations.get(name);
    if (!operation) throw new Error(`A shard has no operation "${name}".`);
    return operation.leased
      ? runLeased(shard, name, operation, input as never, epoch)
      : { value: await operation.run(shard, input as never) };
  }

  return {
    async ask(name, input, epoch = 0, carried) {
      // They share one commit. One that fails must not fail another agent's call.
      const others = carried?.map((one) =>
        // Left for its Worker to send again, so that no admission waits for R2.
        name !== "settle" && one.name === "settle" && goesToBucket(shard, (one.input as Settlement).reply)
          ? null
          : answer(one).catch((error) => {
              logFault(one.name, error);
              return null;
            }),
      );
      const reply = await answer({ name, input, epoch }).catch((error) => {
        // Control's `overloaded` would tell the Worker that nothing was done, though the others may have committed.
        throw others?.length ? new Error("A batch's own request failed.", { cause: error }) : error;
      });
      return others ? { ...reply, carried: await Promise.all(others) } : reply;
    },
    alarm: () => jobs.run(shard),
  };
}
