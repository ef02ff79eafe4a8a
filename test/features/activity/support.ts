import { expect } from "vitest";

export const shardOfReceipt = (receiptId) => `shard-${receiptId.split("_")[1]}`;

/** Runs every object's alarm jobs now, instead of waiting a second for its alarm. */
export const runAlarmJobs = (gateway) =>
  Promise.all(["control", "shard-0", "shard-1", "shard-2", "shard-3"].map((one) => gateway.runAlarm(one)));

/** Resolves once the index holds every entry of every ledger. */
export async function indexed(gateway) {
  const behind = async () => {
    const { items } = await gateway.admin.must("GET", "/index");
    const late = items.filter(({ size, indexed }) => size !== indexed);
    await Promise.all(late.map(({ ledger }) => gateway.runAlarm(ledger.split("/")[1])));
    return late;
  };
  await expect.poll(behind).toEqual([]);
}

export const search = (caller, query) => caller.api("GET", `/receipts?${new URLSearchParams(query)}`);

export async function foundIds(gateway, query) {
  await indexed(gateway);
  return (await search(gateway.admin, query)).json.items.map(({ id }) => id);
}

export async function d1(gateway, query, ...values) {
  const database = await gateway.runtime.miniflare.getD1Database("DB");
  const statement = database.prepare(query).bind(...values);
  return (await statement.all()).results;
}

/** Makes every search and every batch fail. Gives a function that ends that. */
export async function failIndex(gateway) {
  const tables = ["receipts", "indexed_ledgers"];
  for (const table of tables) await d1(gateway, `ALTER TABLE ${table} RENAME TO failed_${table}`);
  return async () => {
    for (const table of tables) await d1(gateway, `ALTER TABLE failed_${table} RENAME TO ${table}`);
  };
}

/** The reply to a call, once its receipt is in the ledger. */
export async function settled(agent, call) {
  const reply = await call;
  await agent.receipt(reply.receiptId);
  return reply;
}
