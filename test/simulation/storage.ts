import { DatabaseSync } from "node:sqlite";

/**
 * A Durable Object's storage. As on the platform, all that one tick writes becomes durable together or
 * not at all. `keep` and `rewind` let every run start from one prepared state.
 */
export function createStorage() {
  const database = new DatabaseSync(":memory:");
  const statements = new Map();
  let written = 0;
  let inTick = false;

  function prepared(query) {
    // SQLite plans a statement anew whenever a bare parameter of its LIMIT is bound.
    if (!statements.has(query))
      statements.set(query, database.prepare(query.replaceAll("LIMIT ?", "LIMIT 0 + ?")));
    return statements.get(query);
  }
  const execute = (query) => prepared(query).run();

  function statement(query) {
    if (!inTick) execute("SAVEPOINT tick");
    inTick = true;
    return prepared(query);
  }

  /** node:sqlite takes `?1` for a name. */
  function bound(query, values) {
    const plain = values.map((value) => (value instanceof ArrayBuffer ? new Uint8Array(value) : value));
    return /\?1/.test(query)
      ? [Object.fromEntries(plain.map((value, index) => [`?${index + 1}`, value]))]
      : plain;
  }

  execute("SAVEPOINT kept");
  return {
    sql: {
      all: (query, ...values) => statement(query).all(...bound(query, values)),
      run(query, ...values) {
        written += Number(statement(query).run(...bound(query, values)).changes);
      },
      writes: () => written,
      transaction(work) {
        statement("SAVEPOINT work").run();
        try {
          return work();
        } catch (error) {
          execute("ROLLBACK TO work");
          throw error;
        } finally {
          execute("RELEASE work");
        }
      },
    },
    read: (query) => prepared(query).all(),
    endTick(isDurable) {
      if (inTick && !isDurable) execute("ROLLBACK TO tick");
      if (inTick) execute("RELEASE tick");
      inTick = false;
    },
    keep() {
      execute("RELEASE kept");
      execute("SAVEPOINT kept");
    },
    rewind: () => execute("ROLLBACK TO kept"),
  };
}
