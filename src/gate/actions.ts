import { homeOf } from "../core/ids.ts";
import { type Refusal, refuse } from "../core/refusal.ts";
import { SHARD_COUNT } from "../state/directory.ts";
import type { HeldPayload } from "../state/held-payloads.ts";
import type { ActionView } from "../state/shard/action-reads.ts";
import type { ActionStatus } from "../state/shard/actions.ts";
import { NO_SUCH_ACTION } from "../state/shard/approvals.ts";
import { ask, type Visit } from "./visit.ts";

export interface FoundAction extends ActionView {
  shard: number;
  /** Null once it has been erased. */
  payload: HeldPayload | null;
}

/** The shard that an id names, if the caller may look there. A made-up id must not bring a new shard into being. */
export function shardOf({ caller, directory }: Visit, id: string): number | null {
  const home = homeOf(id);
  if (typeof home !== "number" || home >= directory.get(SHARD_COUNT)) return null;
  return caller.kind === "agent" && home !== caller.shard ? null : home;
}

/** To an agent, another agent's action does not exist. */
export async function findAction(visit: Visit, id: string): Promise<FoundAction | Refusal> {
  const shard = shardOf(visit, id);
  const found = shard === null ? null : await ask(visit, shard, "readAction", { id });
  const hidden = visit.caller.kind === "agent" && found?.action.agent !== visit.caller.id;
  return shard === null || !found || hidden ? NO_SUCH_ACTION : { ...found, shard };
}

export interface ActionSearch {
  status?: ActionStatus;
  agent?: string;
  cursor?: string;
  limit: number;
}

export interface ActionPage {
  /** A large action's text is left out of a list. */
  items: (ActionView & { actionText: string | null })[];
  next: string | null;
}

/** Newest first, straight from the shards. */
export async function listActions(
  visit: Visit,
  { status, cursor, limit, ...search }: ActionSearch,
): Promise<ActionPage | Refusal> {
  const { caller, directory } = visit;
  const [, createdAt, id] = /^(\d{1,16})\.(\w+)$/.exec(cursor ?? "") ?? [];
  if (cursor && !id) return refuse("bad_request", 'The cursor is not the "next" of an earlier page.');
  const before = id ? { createdAt: Number(createdAt), id } : undefined;
  const agent = caller.kind === "agent" ? caller.id : search.agent;
  const shards =
    agent === undefined ? directory.shards : [directory.principals.get(agent)?.shard ?? []].flat();
  const pages = await Promise.all(
    shards.map((shard) => ask(visit, shard, "listActions", { status, agent, before, limit: limit + 1 })),
  );
  const all = pages
    .flat()
    .sort(({ action: a }, { action: b }) => b.createdAt - a.createdAt || (a.id < b.id ? 1 : -1));
  const last = all.length > limit ? all[limit - 1]?.action : undefined;
  return { items: all.slice(0, limit), next: last ? `${last.createdAt}.${last.id}` : null };
}
