import { documents, type Schema, type Sql } from "./sql.ts";

export const metaSchema: Schema = {
  name: "meta",
  steps: ["CREATE TABLE meta (name TEXT PRIMARY KEY, doc TEXT NOT NULL) WITHOUT ROWID"],
};

/** A single durable value that is private to one Durable Object. */
export interface MetaValue<Value> {
  get(sql: Sql): Value;
  set(sql: Sql, value: Value): void;
}

export function metaValue<Value>(name: string, initial: Value): MetaValue<Value> {
  return {
    get: (sql) => documents<Value>(sql, "SELECT doc FROM meta WHERE name = ?", name)[0] ?? initial,
    set: (sql, value) => sql.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", name, JSON.stringify(value)),
  };
}
