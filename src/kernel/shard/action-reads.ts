import type { HeldPayload } from "../actions/held-payloads.ts";
import type { Requirement } from "../model/action/quorum.ts";
import type { CallOutcome } from "../model/outcome.ts";
import { maySeeAction } from "../visibility.ts";
import { currentAction, requirementsToday, sweepActions, unmetRequirements } from "./action-status.ts";
import {
  type ActionQuery,
  actionTextOf,
  payloadOf,
  queryActions,
  type StoredAction,
  storedAction,
} from "./actions.ts";
import { outcomeOf } from "./retries.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";

/** A page of a hundred actions from each of many shards must still fit in a Worker. */
const MAX_LISTED_ACTION_LENGTH = 8 * 1024;

export interface ActionView {
  action: StoredAction;
  /** One for each person who is still needed. */
  waitingFor: Requirement[];
  /** Of its latest attempt. */
  outcome: CallOutcome | null;
}

function viewOf(shard: LeasedShard, action: StoredAction): ActionView {
  const { snapshot } = shard;
  const pending = action.status === "pending";
  return {
    action,
    outcome: outcomeOf(shard, action),
    waitingFor: pending
      ? unmetRequirements(snapshot, action, action.approvals, requirementsToday(snapshot, action))
      : [],
  };
}

export function readAction(
  shard: LeasedShard,
  { id }: { id: string },
): (ActionView & { payload: HeldPayload | null }) | null {
  const action = currentAction(shard, id);
  return action ? { ...viewOf(shard, action), payload: payloadOf(shard.sql, id) } : null;
}

/** Reads on until the page is full, since what a person may see depends on today's roles and owners. */
function visibleActions(
  { sql, snapshot }: LeasedShard,
  query: ActionQuery,
  seenBy: string | undefined,
): StoredAction[] {
  if (seenBy === undefined) return queryActions(sql, query);
  const person = snapshot.principals.get(seenBy);
  const visible: StoredAction[] = [];
  for (let { before } = query; person && visible.length < query.limit; ) {
    const page = queryActions(sql, { ...query, before, limit: 500 });
    visible.push(...page.filter((action) => maySeeAction(snapshot, person, action)));
    before = page[499];
    if (!before) break;
  }
  return visible.slice(0, query.limit);
}

export function actionViews(
  shard: LeasedShard,
  { seenBy, ...query }: ActionQuery & { seenBy?: string },
): (ActionView & { actionText: string | null })[] {
  sweepActions(shard);
  return visibleActions(shard, query, seenBy).map((action) => {
    const text = actionTextOf(shard.sql, action.id);
    return {
      ...viewOf(shard, action),
      actionText: text !== null && text.length <= MAX_LISTED_ACTION_LENGTH ? text : null,
    };
  });
}

/** True as soon as the action is no longer pending or a kill covers it; false when the time is up. */
export function untilDecided(
  shard: ShardScope,
  { id, milliseconds }: { id: string; milliseconds: number },
): Promise<boolean> {
  const timeLeft = (storedAction(shard.sql, id)?.endsAt ?? 0) - shard.clock.now();
  return shard.waiters.until(id, Math.min(milliseconds, timeLeft), async () => {
    const snapshot = await shard.lease.recent();
    const action = storedAction(shard.sql, id);
    if (action?.status !== "pending" || shard.clock.now() >= action.endsAt) return true;
    return snapshot.killCovering(action) !== undefined;
  });
}
