import type { Requirement } from "../../core/action/quorum.ts";
import type { HeldPayload } from "../held-payloads.ts";
import { currentAction, sweepActions, unmetRequirements } from "./action-status.ts";
import {
  type ActionQuery,
  actionTextOf,
  payloadOf,
  queryActions,
  type StoredAction,
  storedAction,
} from "./actions.ts";
import type { Gated, ShardScope } from "./scope.ts";

/** A page of a hundred actions from each of many shards must still fit in a Worker. */
const MAX_LISTED_ACTION_LENGTH = 8 * 1024;

export interface ActionView {
  action: StoredAction;
  /** One for each person who is still needed. */
  waitingFor: Requirement[];
}

function viewOf({ directory }: Gated, action: StoredAction): ActionView {
  const pending = action.status === "pending";
  return {
    action,
    waitingFor: pending
      ? unmetRequirements(directory, action, action.approvals, action.decision.requirements)
      : [],
  };
}

export function readAction(
  shard: Gated,
  { id }: { id: string },
): (ActionView & { payload: HeldPayload | null }) | null {
  const action = currentAction(shard, id);
  return action ? { ...viewOf(shard, action), payload: payloadOf(shard.sql, id) } : null;
}

export function listActions(
  shard: Gated,
  query: ActionQuery,
): (ActionView & { actionText: string | null })[] {
  sweepActions(shard);
  return queryActions(shard.sql, query).map((action) => {
    const text = actionTextOf(shard.sql, action.id);
    return {
      ...viewOf(shard, action),
      actionText: text !== null && text.length <= MAX_LISTED_ACTION_LENGTH ? text : null,
    };
  });
}

/** True as soon as the action is no longer pending or a kill covers it; false when the time is up. */
export function awaitDecision(
  shard: ShardScope,
  { id, milliseconds }: { id: string; milliseconds: number },
): Promise<boolean> {
  const timeLeft = (storedAction(shard.sql, id)?.endsAt ?? 0) - shard.clock.now();
  return shard.waiters.until(id, Math.min(milliseconds, timeLeft), async () => {
    const directory = await shard.lease.recent();
    const action = storedAction(shard.sql, id);
    if (action?.status !== "pending" || shard.clock.now() >= action.endsAt) return true;
    return directory.killCovering(action) !== undefined;
  });
}
