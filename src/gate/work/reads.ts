import type { Principal } from "../../core/principal.ts";
import { type Refusal, refuse } from "../../core/refusal.ts";
import { quoted } from "../../core/text.ts";
import type { WorkStatus } from "../../core/work/attestation.ts";
import type { WorkRecord } from "../../core/work/record.ts";
import { storedPayload } from "../../state/shard/work/submissions.ts";
import { NO_SUCH_WORK } from "../../state/shard/work/submit.ts";
import type { Work, WorkSummary } from "../../state/shard/work/works.ts";
import { shardOf } from "../actions.ts";
import { ask, type Visit } from "../visit.ts";

/** To an agent, another agent's work does not exist. */
export async function findWork(visit: Visit, id: string): Promise<Work | Refusal> {
  const shard = shardOf(visit, id);
  const work = shard === null ? null : await ask(visit, shard, "readWork", { id });
  const hidden = visit.caller.kind === "agent" && work?.agent !== visit.caller.id;
  if (shard === null || !work || hidden) return NO_SUCH_WORK;
  // Whoever has seen a result may count on the rules knowing it.
  if (work.attestation) await ask(visit, shard, "publishWorkRecords", null);
  return work;
}

/** Null for work that has not passed phase 0. */
export async function payloadOf({ env }: Visit, { id, submission, phases }: Work): Promise<string | null> {
  const isKept = submission && phases[0]?.status === "passed";
  return isKept ? storedPayload(env.DB, { workId: id, submission: submission.id }) : null;
}

export interface WorkQuery {
  agent?: string;
  status?: WorkStatus;
  cursor?: string;
  limit: number;
}

/** Newest first, straight from the shards. An agent sees its own. */
export async function listWork(
  visit: Visit,
  { status, cursor, limit, ...query }: WorkQuery,
): Promise<{ items: WorkSummary[]; next: string | null } | Refusal> {
  const { caller, directory } = visit;
  const [, startedAt, id] = /^(\d{1,16})\.(\w+)$/.exec(cursor ?? "") ?? [];
  if (cursor && !id) return refuse("bad_request", 'The cursor is not the "next" of an earlier page.');
  const before = id ? { startedAt: Number(startedAt), id } : undefined;
  const agent = caller.kind === "agent" ? caller.id : query.agent;
  const shards =
    agent === undefined ? directory.shards : [directory.principals.get(agent)?.shard ?? []].flat();
  const pages = await Promise.all(
    shards.map((shard) => ask(visit, shard, "listWorks", { agent, status, before, limit: limit + 1 })),
  );
  const all = pages.flat().sort((a, b) => b.startedAt - a.startedAt || (a.id < b.id ? 1 : -1));
  const last = all.length > limit ? all[limit - 1] : undefined;
  return { items: all.slice(0, limit), next: last ? `${last.startedAt}.${last.id}` : null };
}

export function findAgent({ caller, directory }: Visit, id: string): Principal | Refusal {
  const agent = directory.principals.get(id);
  const hidden = caller.kind === "agent" && caller.id !== id;
  return agent?.kind === "agent" && !hidden ? agent : refuse("not_found", `There is no agent ${quoted(id)}.`);
}

export function workRecordOf(visit: Visit, { id, shard }: Principal): Promise<WorkRecord> {
  return ask(visit, shard, "readWorkRecord", { agent: id });
}
