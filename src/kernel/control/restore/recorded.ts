import { documents, type Schema, type Sql } from "../../runtime/sql.ts";
import { NOTHING_RECORDED, type RecordedCheckpoint } from "./marks.ts";

export const recordedSchema: Schema = {
  name: "shard_checkpoints",
  steps: ["CREATE TABLE shard_checkpoints (shard INTEGER PRIMARY KEY, doc TEXT NOT NULL)"],
};

export interface CheckpointRecord extends RecordedCheckpoint {
  root?: string;
  /** The signed note. */
  checkpoint?: string;
}

export function checkpointRecordOf(sql: Sql, shard: number): CheckpointRecord {
  const query = "SELECT doc FROM shard_checkpoints WHERE shard = ?";
  return documents<CheckpointRecord>(sql, query, shard)[0] ?? NOTHING_RECORDED;
}

export function saveRecord(sql: Sql, shard: number, record: CheckpointRecord): CheckpointRecord {
  sql.run("INSERT OR REPLACE INTO shard_checkpoints VALUES (?, ?)", shard, JSON.stringify(record));
  return record;
}
