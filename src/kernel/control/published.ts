import type { Principal } from "../model/principal.ts";
import { metaValue } from "../runtime/meta.ts";
import { documents, type Schema, type Sql } from "../runtime/sql.ts";
import type { Setting, SnapshotUpdate } from "./snapshot.ts";

// Each row carries the epoch of its last change, so that a copy catches up without a full reload.
export const publishedSchema: Schema = {
  name: "published",
  steps: [
    "CREATE TABLE principals (id TEXT PRIMARY KEY, agent_shard INTEGER, epoch INTEGER NOT NULL, doc TEXT NOT NULL) WITHOUT ROWID",
    "CREATE INDEX principals_by_epoch ON principals (epoch)",
    "CREATE TABLE settings (name TEXT PRIMARY KEY, epoch INTEGER NOT NULL, doc TEXT NOT NULL)",
  ],
};

const EPOCH = metaValue("epoch", 0);
/** 0 in the state of a release that had no floor, where every epoch counted as one. */
const FLOOR = metaValue("floor_epoch", 0);
/** The first epoch after Control was last found restored. A copy from before it may hold lost changes, and starts over. */
export const RESTARTED_AT = metaValue("restarted_at_epoch", 0);

function floorOf(sql: Sql): number {
  return FLOOR.get(sql) || EPOCH.get(sql);
}

/** Writes that become visible everywhere under one new epoch. */
export class Publication {
  readonly epoch: number;
  readonly #sql: Sql;

  /** A publication that `onlyAdds` takes nothing back, so whoever has not heard of it may go on. */
  constructor(sql: Sql, { epoch = EPOCH.get(sql) + 1, onlyAdds = false } = {}) {
    FLOOR.set(sql, onlyAdds ? floorOf(sql) : epoch);
    this.#sql = sql;
    this.epoch = epoch;
    EPOCH.set(sql, epoch);
  }

  principal(principal: Principal): void {
    const shard = principal.kind === "agent" ? principal.shard : null;
    this.#sql.run(
      "INSERT OR REPLACE INTO principals VALUES (?, ?, ?, ?)",
      principal.id,
      shard,
      this.epoch,
      JSON.stringify(principal),
    );
  }

  set<Value>({ name }: Setting<Value>, value: Value): void {
    this.#sql.run(
      "INSERT OR REPLACE INTO settings VALUES (?, ?, ?)",
      name,
      this.epoch,
      JSON.stringify(value),
    );
  }
}

export interface UpdateRequest {
  since: number;
  /** Leaves out the agents of every other shard. */
  shard?: number;
}

export function readUpdate(sql: Sql, request: UpdateRequest): SnapshotUpdate {
  const epoch = EPOCH.get(sql);
  const floor = floorOf(sql);
  if (request.since === epoch) return { since: epoch, epoch, floor, principals: [], settings: [] };
  const since = request.since > epoch || request.since < RESTARTED_AT.get(sql) ? 0 : request.since;
  const shard = request.shard ?? null;
  return {
    since,
    epoch,
    floor,
    principals: documents(
      sql,
      "SELECT doc FROM principals WHERE epoch > ? AND (? IS NULL OR agent_shard IS NULL OR agent_shard = ?)",
      since,
      shard,
      shard,
    ),
    settings: sql
      .all<{ name: string; doc: string }>("SELECT name, doc FROM settings WHERE epoch > ?", since)
      .map(({ name, doc }) => [name, JSON.parse(doc)]),
  };
}
