import { ask, type CallerContext } from "../context.ts";
import { SHARD_COUNT } from "../control/snapshot.ts";
import type { Identity } from "../identify.ts";
import { homeOf } from "../model/ids.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import type { ActionView } from "../shard/action-reads.ts";
import type { ActionStatus } from "../shard/actions.ts";
import { NO_SUCH_ACTION } from "../shard/approvals.ts";
import { maySeeAction, seesAll } from "../visibility.ts";
import type { HeldPayload } from "./held-payloads.ts";

export interface FoundAction extends ActionView {
  shard: number;
  /** Null once it has been erased. */
  payload: HeldPayload | null;
}

/** The shard that an id names, if the caller may look there. A made-up id must not bring a new shard into being. */
export function shardOf({ caller, snapshot }: CallerContext, id: string): number | null {
  const home = homeOf(id);
  if (typeof home !== "number" || home >= snapshot.get(SHARD_COUNT)) return null;
  return caller.kind === "agent" && home !== caller.shard ? null : home;
}

/** An agent's own key sees all of its sessions. A session sees only itself. */
export function isOwnedBy(
  { caller, session }: Identity,
  agent: string,
  ofSession: string | null | undefined,
): boolean {
  return agent === caller.id && (!session || session.id === ofSession);
}

/** To an agent, another agent's action does not exist. */
export async function findAction(context: CallerContext, id: string): Promise<FoundAction | Refusal> {
  const shard = shardOf(context, id);
  const found = shard === null ? null : await ask(context, shard, "readAction", { id });
  const hidden =
    context.caller.kind === "agent" &&
    !(found && isOwnedBy(context, found.action.agent, found.action.session));
  return shard === null || !found || hidden || !maySeeAction(context.snapshot, context.caller, found.action)
    ? NO_SUCH_ACTION
    : { ...found, shard };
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
  context: CallerContext,
  { status, cursor, limit, ...search }: ActionSearch,
): Promise<ActionPage | Refusal> {
  const { caller, snapshot } = context;
  const [, createdAt, id] = /^(\d{1,16})\.(\w+)$/.exec(cursor ?? "") ?? [];
  if (cursor && !id) return refuse("bad_request", 'The cursor is not the "next" of an earlier page.');
  const before = id ? { createdAt: Number(createdAt), id } : undefined;
  const agent = caller.kind === "agent" ? caller.id : search.agent;
  const shards = agent === undefined ? snapshot.shards : [snapshot.principals.get(agent)?.shard ?? []].flat();
  const pages = await Promise.all(
    shards.map((shard) =>
      ask(context, shard, "listActions", {
        status,
        agent,
        session: context.session?.id,
        seenBy: seesAll(snapshot, caller) ? undefined : caller.id,
        before,
        limit: limit + 1,
      }),
    ),
  );
  const all = pages
    .flat()
    .sort(({ action: a }, { action: b }) => b.createdAt - a.createdAt || (a.id < b.id ? 1 : -1));
  const last = all.length > limit ? all[limit - 1]?.action : undefined;
  return { items: all.slice(0, limit), next: last ? `${last.createdAt}.${last.id}` : null };
}
