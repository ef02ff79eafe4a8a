import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Miniflare } from "miniflare";
import { PACKAGE_ROOT } from "../files.ts";

/** Applies `migrations/` as wrangler does, and records them in the same table. */
export async function migrateD1(runtime: Miniflare): Promise<void> {
  const folder = join(PACKAGE_ROOT, "migrations");
  const database = await runtime.getD1Database("DB");
  await database.exec(
    "CREATE TABLE IF NOT EXISTS d1_migrations (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL)",
  );
  const applied = (await database.prepare("SELECT name FROM d1_migrations").raw()).flat();
  for (const name of readdirSync(folder).sort()) {
    if (!name.endsWith(".sql") || applied.includes(name)) continue;
    await database.batch([
      database.prepare(readFileSync(join(folder, name), "utf8").trim()),
      database.prepare("INSERT INTO d1_migrations (name) VALUES (?)").bind(name),
    ]);
  }
}
