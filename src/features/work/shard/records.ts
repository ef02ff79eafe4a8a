import { EMPTY_RECORD, type WorkRecord } from "../../../kernel/model/agent-record.ts";
import { SECOND, timestamp } from "../../../kernel/model/time.ts";
import { documents, type Sql } from "../../../kernel/runtime/sql.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import type { ShardScope } from "../../../kernel/shard/scope.ts";
import { CoalescedJob } from "../control/coalesced-job.ts";
import type { AgentRecord } from "../control/records.ts";
import type { Phase } from "../model/attestation.ts";

export function storedWorkRecord(sql: Sql, agent: string): WorkRecord {
  return documents<WorkRecord>(sql, "SELECT doc FROM work_records WHERE agent = ?", agent)[0] ?? EMPTY_RECORD;
}

function change(
  { sql, clock }: ShardScope,
  agent: string,
  changes: (record: WorkRecord, at: string) => Partial<WorkRecord>,
): void {
  const record = storedWorkRecord(sql, agent);
  // It always rises, so that Control can tell which of two copies is newer.
  const updated_at = timestamp(
    Math.max(clock.now(), record.updated_at ? Date.parse(record.updated_at) + 1 : 0),
  );
  const changed = { ...record, ...changes(record, timestamp(clock.now())), updated_at };
  sql.run("INSERT OR REPLACE INTO work_records VALUES (?, 1, ?)", agent, JSON.stringify(changed));
}

export function countSubmission(shard: ShardScope, agent: string): void {
  change(shard, agent, ({ submissions, pending, first_submitted_at }, at) => ({
    submissions: submissions + 1,
    pending: pending + 1,
    first_submitted_at: first_submitted_at ?? at,
    last_submitted_at: at,
    span_seconds: Math.floor((Date.parse(at) - Date.parse(first_submitted_at ?? at)) / SECOND),
  }));
}

export function countAbandonment(shard: ShardScope, agent: string): void {
  change(shard, agent, ({ failures, abandoned }, at) => ({
    failures: failures + 1,
    abandoned: abandoned + 1,
    last_failed_at: at,
  }));
}

export function countResult(shard: ShardScope, agent: string, phases: Phase[]): void {
  const { sql } = shard;
  for (const { verifier } of phases)
    if (verifier) sql.run("INSERT OR IGNORE INTO work_verifiers VALUES (?, ?)", agent, verifier.id);
  const verifiers = sql.all("SELECT verifier FROM work_verifiers WHERE agent = ?", agent);
  const failed = phases.find(({ status }) => status === "failed");
  change(shard, agent, ({ pending, passes, failures, failures_by_phase: byPhase }, at) => ({
    pending: pending - 1,
    distinct_verifiers: verifiers.length,
    ...(failed
      ? {
          failures: failures + 1,
          failures_by_phase: { ...byPhase, [failed.name]: byPhase[failed.name] + 1 },
          last_failed_at: at,
        }
      : { passes: passes + 1, last_passed_at: at }),
  }));
}

function unpublished(sql: Sql): { agent: string; doc: string }[] {
  return sql.all("SELECT agent, doc FROM work_records WHERE unpublished");
}

/** Its function resolves once rules read the records as they are now. A shard has one such request to Control at a time. */
export function recordPublisher(): (shard: ShardScope) => Promise<null> {
  let publishing: CoalescedJob | undefined;
  return async (shard) => {
    const { sql, clock, stubs } = shard;
    if (unpublished(sql).length === 0) return null;
    publishing ??= new CoalescedJob(clock, 0);
    await publishing.join(async () => {
      const rows = unpublished(sql);
      if (rows.length === 0) return;
      const records = rows.map(({ agent, doc }): AgentRecord => [agent, JSON.parse(doc)]);
      await askControl(stubs, "publishWorkRecords", records);
      await shard.commit(() => {
        for (const { agent, doc } of rows)
          sql.run("UPDATE work_records SET unpublished = 0 WHERE agent = ? AND doc = ?", agent, doc);
      });
    });
    return null;
  };
}
