export type SqlValue = string | number | null | ArrayBuffer | Uint8Array;

/** The little of SQLite that the tables need, so that the same code runs in a Durable Object and in a simulation. */
export interface Sql {
  all<Row>(query: string, ...values: SqlValue[]): Row[];
  run(query: string, ...values: SqlValue[]): void;
  /** How many rows `run` has written since this object started, indexes included. */
  writes(): number;
  /** Rolls back on a throw. */
  transaction<Result>(work: () => Result): Result;
}

/** One module's tables. A release may add steps to the end, and never changes an earlier one. */
export interface Schema {
  name: string;
  steps: (string | ((sql: Sql) => void))[];
}

export function migrate(sql: Sql, schemas: Schema[]): void {
  sql.transaction(() => {
    sql.run(
      "CREATE TABLE IF NOT EXISTS schemas (name TEXT PRIMARY KEY, version INTEGER NOT NULL) WITHOUT ROWID",
    );
    const rows = sql.all<{ name: string; version: number }>("SELECT name, version FROM schemas");
    const stored = new Map(rows.map(({ name, version }) => [name, version]));
    for (const { name, steps } of schemas) {
      const version = stored.get(name) ?? 0;
      if (version > steps.length)
        throw new Error(`The stored "${name}" tables were written by a newer release.`);
      if (version === steps.length) continue;
      for (const step of steps.slice(version)) {
        if (typeof step === "string") sql.run(step);
        else step(sql);
      }
      sql.run("INSERT OR REPLACE INTO schemas VALUES (?, ?)", name, steps.length);
    }
  });
}

/** For the many tables that keep a row's members as JSON in a `doc` column. */
export function documents<Document>(sql: Sql, query: string, ...values: SqlValue[]): Document[] {
  return sql.all<{ doc: string }>(query, ...values).map(({ doc }) => JSON.parse(doc));
}
