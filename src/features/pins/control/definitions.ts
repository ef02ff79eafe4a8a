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

/** Keeps the two sides of the pin's diff. */
export function pruneDefinitions(sql: Sql, { operation, accepted, changed }: Pin): void {
  const query = "DELETE FROM mcp_definitions WHERE operation = ? AND hash NOT IN (?, ?)";
  sql.run(query, operation, accepted, changed?.hash ?? accepted);
}

/** A tool's kept definitions as canonical JSON, by their hashes. */
export function mcpDefinitions(
  { sql }: ControlScope,
  { operation }: { operation: string },
): Record<string, string> {
  const query = "SELECT hash, text FROM mcp_definitions WHERE operation = ?";
  return Object.fromEntries(
    sql.all<{ hash: string; text: string }>(query, operation).map((row) => [row.hash, row.text]),
  );
}
