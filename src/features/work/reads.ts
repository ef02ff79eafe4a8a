import { isOwnedBy, shardOf } from "../../kernel/actions/find.ts";
import { ask, type CallerContext } from "../../kernel/context.ts";
import type { WorkRecord } from "../../kernel/model/agent-record.ts";
import type { Principal } from "../../kernel/model/principal.ts";
import { type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { quoted } from "../../kernel/model/text.ts";
import { maySeeAgent, seesAll } from "../../kernel/visibility.ts";
import type { WorkStatus } from "./model/attestation.ts";
import { storedPayload } from "./shard/submissions.ts";
import { NO_SUCH_WORK } from "./shard/submit.ts";
import type { Work, WorkSummary } from "./shard/works.ts";

/** To an agent, another agent's work does not exist, and to a session another session's. */
export async function findWork(context: CallerContext, id: string): Promise<Work | Refusal> {
  const shard = shardOf(context, id);
  const work = shard === null ? null : await ask(context, shard, "readWork", { id });
  const hidden = context.caller.kind === "agent" && !(work && isOwnedBy(context, work.agent, work.session));
  if (shard === null || !work || hidden || !maySeeAgent(context.snapshot, context.caller, work.agent))
    return NO_SUCH_WORK;
  // Published before the result is returned, so that rules judge the caller's next call on the new record.
  if (work.attestation) await ask(context, shard, "publishWorkRecords", null);
  return work;
}

/** Null for work that has not passed phase 0, or has ended and lost its payload. Pending work gets an empty one, and so fails. */
export async function submittedPayload(
  { env }: CallerContext,
  { id, submission, phases, attestation }: Work,
): Promise<string | null> {
  const isKept = submission && phases[0]?.status === "passed";
  const stored = isKept ? await storedPayload(env.DB, { workId: id, submission: submission.id }) : null;
  return attestation && stored === "" ? null : stored;
}

export interface WorkQuery {
  agent?: string;
  status?: WorkStatus;
  cursor?: string;
  limit: number;
}

/** Newest first, straight from the shards. An agent sees its own. */
export async function listWork(
  context: CallerContext,
  { status, cursor, limit, ...query }: WorkQuery,
): Promise<{ items: WorkSummary[]; next: string | null } | Refusal> {
  const { caller, snapshot } = context;
  const [, startedAt, id] = /^(\d{1,16})\.(\w+)$/.exec(cursor ?? "") ?? [];
  if (cursor && !id) return refuse("bad_request", 'The cursor is not the "next" of an earlier page.');
  const before = id ? { startedAt: Number(startedAt), id } : undefined;
  const agent = caller.kind === "agent" ? caller.id : query.agent;
  const shards = agent === undefined ? snapshot.shards : [snapshot.principals.get(agent)?.shard ?? []].flat();
  const among = seesAll(snapshot, caller)
    ? undefined
    : [...snapshot.principals.keys()].filter((one) => maySeeAgent(snapshot, caller, one));
  const pages = await Promise.all(
    shards.map((shard) =>
      ask(context, shard, "listWorks", {
        agent,
        among,
        session: context.session?.id,
        status,
        before,
        limit: limit + 1,
      }),
    ),
  );
  const all = pages.flat().sort((a, b) => b.startedAt - a.startedAt || (a.id < b.id ? 1 : -1));
  const last = all.length > limit ? all[limit - 1] : undefined;
  return { items: all.slice(0, limit), next: last ? `${last.startedAt}.${last.id}` : null };
}

export function findAgent({ caller, snapshot }: CallerContext, id: string): Principal | Refusal {
  const agent = snapshot.principals.get(id);
  const hidden = caller.kind === "agent" ? caller.id !== id : !maySeeAgent(snapshot, caller, id);
  return agent?.kind === "agent" && !hidden ? agent : refuse("not_found", `There is no agent ${quoted(id)}.`);
}

export function workRecordOf(context: CallerContext, { id, shard }: Principal): Promise<WorkRecord> {
  return ask(context, shard, "readWorkRecord", { agent: id });
}
