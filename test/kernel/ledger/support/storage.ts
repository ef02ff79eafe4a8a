import { join } from "node:path";
import { MINUTE } from "../../../../src/kernel/model/time.ts";
import { rawRequest } from "../../../support/caller.ts";
import { paymentsPolicy, refund, usePayments } from "../../../support/payments.ts";

/** A gateway of one shard, whose R2 can be read and troubled. */
export function useStorage(policy = paymentsPolicy, vars = {}) {
  const entry = join(import.meta.dirname, "r2-worker.ts");
  const world = usePayments(policy, { entry, vars: { SHARDS: "1", ...vars } });
  world.r2 = async (...command) =>
    (await rawRequest(world.gateway.url, "/__r2", { method: "POST", body: JSON.stringify(command) })).json;
  world.status = () => world.gateway.admin.must("GET", "/ledger/status");
  world.shard = async () => (await world.status()).shards[0];
  world.sql = (query, ...values) => world.gateway.runSql("shard-0", query, ...values);

  /** Lets time pass and the shard's alarm jobs run, with all that it holds checkpointed. */
  world.later = async (milliseconds = MINUTE) => {
    await world.gateway.admin.must("GET", "/ledger/checkpoints");
    await world.gateway.advanceClock(milliseconds);
    await world.gateway.runAlarm("shard-0");
    await world.gateway.runAlarm("control");
  };

  /** Allowed calls until the shard's ledger has this many entries. Gives their receipts' ids. */
  world.fillTo = async (size) => {
    await world.gateway.admin.must("GET", "/ledger/checkpoints");
    let missing = size - (await world.shard()).entries;
    const ids = [];
    const caller = async () => {
      while (missing-- > 0) ids.push((await refund(world.agent, 100, { charge: "ch_filler" })).receiptId);
    };
    await Promise.all(Array.from({ length: 16 }, caller));
    return ids;
  };

  /** Every table of the shard and of D1, and every object in R2, that holds the text. */
  world.placesOf = async (text) => {
    const tablesQuery = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB '_cf_*'";
    const index = await world.gateway.runtime.miniflare.getD1Database("DB", "countersign");
    const databases = { shard: world.sql, d1: async (query) => (await index.prepare(query).all()).results };
    const contents = Object.entries(await world.r2("objects", "")).map(([key, object]) => [
      `r2 ${key.split("/")[0]}`,
      object,
    ]);
    for (const [database, ask] of Object.entries(databases)) {
      for (const { name } of await ask(tablesQuery))
        contents.push([`${database} ${name}`, JSON.stringify(await ask(`SELECT * FROM "${name}"`))]);
    }
    return [
      ...new Set(contents.filter(([, content]) => content.includes(text)).map(([place]) => place)),
    ].sort();
  };
  return world;
}
