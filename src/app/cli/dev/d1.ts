import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Miniflare, V4WorkerOptions } from "miniflare";
import { PACKAGE_ROOT } from "../files.ts";

const ADDRESS = "http://migrations.invalid/";

/** Applies the migrations as wrangler does, and records them in the same table. It reads nothing of a request. */
const SCRIPT = `export default {
  async fetch(_request, { DB, MIGRATIONS }) {
    await DB.exec("CREATE TABLE IF NOT EXISTS d1_migrations (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL)");
    const applied = (await DB.prepare("SELECT name FROM d1_migrations").raw()).flat();
    for (const { name, sql } of MIGRATIONS.filter(({ name }) => !applied.includes(name))) {
      await DB.batch([DB.prepare(sql), DB.prepare("INSERT INTO d1_migrations (name) VALUES (?)").bind(name)]);
    }
    return new Response();
  },
};`;

/** A Worker of its own, because Miniflare's handle on D1 would take a third of the whole start. */
export function migrationWorker({ compatibilityDate, d1Databases }: V4WorkerOptions): V4WorkerOptions {
  const folder = join(PACKAGE_ROOT, "migrations");
  const MIGRATIONS = readdirSync(folder)
    .filter((name) => name.endsWith(".sql"))
    .sort()
    .map((name) => ({ name, sql: readFileSync(join(folder, name), "utf8").trim() }));
  return {
    name: "migrations",
    routes: [`${ADDRESS}*`],
    compatibilityDate,
    modules: true,
    cacheAPI: false,
    script: SCRIPT,
    bindings: { MIGRATIONS },
    d1Databases,
  };
}

export async function migrateD1(runtime: Miniflare): Promise<void> {
  const reply = await runtime.dispatchFetch(ADDRESS);
  const problem = await reply.text();
  if (!reply.ok) throw new Error(`D1's migrations failed: ${problem}`);
}
