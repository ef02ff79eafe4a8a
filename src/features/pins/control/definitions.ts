import type { ControlScope } from "../../../kernel/control/scope.ts";
import type { Schema, Sql } from "../../../kernel/runtime/sql.ts";
import type { Pin } from "../pin.ts";

// Apart from the pins, which every Worker and shard holds in memory.
export const definitionsSchema: Schema = {
  name: "mcp_definitions",
  steps: [
    "CREATE TABLE mcp_definitions (operation TEXT NOT NULL, hash TEXT NOT NULL, text TEXT NOT NULL, PRIMARY KEY (operation, hash))",
  ],
};

export function saveDefinition(sql: Sql, operation: string, hash: string, text: string): void {
  sql.run("INSERT OR IGNORE INTO mcp_definitions VALUES (?, ?, ?)", operation, hash, text);
}

/** Keeps the two sides of each pin's diff. They are found by hash alone, since an operation can be renamed. */
export function pruneDefinitions(sql: Sql, pins: Pin[]): void {
  const hashes = pins.flatMap(({ accepted, changed }) => [accepted, changed?.hash ?? accepted]);
  sql.run(
    "DELETE FROM mcp_definitions WHERE hash NOT IN (SELECT value FROM json_each(?))",
    JSON.stringify(hashes),
  );
}

/** Those of the definitions that are kept, as canonical JSON, by their hashes. */
export function mcpDefinitions({ sql }: ControlScope, hashes: string[]): Record<string, string> {
  const query = "SELECT hash, text FROM mcp_definitions WHERE hash IN (SELECT value FROM json_each(?))";
  return Object.fromEntries(
    sql.all<{ hash: string; text: string }>(query, JSON.stringify(hashes)).map((row) => [row.hash, row.text]),
  );
}
