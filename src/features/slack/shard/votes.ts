import type { Requirement } from "../../../kernel/model/action/quorum.ts";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { requirementsToday } from "../../../kernel/shard/action-status.ts";
import { payloadOf, type StoredAction, storedAction } from "../../../kernel/shard/actions.ts";
import {
  type Approving,
  approve,
  type Denying,
  deny,
  type ReceiptRef,
} from "../../../kernel/shard/approvals.ts";
import type { LeasedShard } from "../../../kernel/shard/scope.ts";
import type { Button } from "../model/button.ts";
import { showRequest } from "../model/request.ts";
import { hasMessage, markDue } from "./messages.ts";
import { consoleOnly, refutation } from "./situation.ts";

function obstacleTo(
  shard: LeasedShard,
  button: Button,
  action: StoredAction,
  requirements: Requirement[],
): string | null {
  const { sql, snapshot } = shard;
  if (!hasMessage(sql, action.id, button.nonce)) return "The gateway does not know this message.";
  if (button.withdrawals !== (action.withdrawals ?? 0))
    return "An approval was withdrawn after this message was drawn. Read it again before deciding.";
  return consoleOnly(snapshot.policy, requirements, showRequest(action, payloadOf(sql, action.id)));
}

const forbidden = (cause: string | null, actionId: string): Refusal | null =>
  cause === null ? null : refuse("forbidden", cause, { actionId });

/** The console's own approval, in one transaction with what Slack adds, under the rules as they are now. */
export function approveInSlack(
  shard: LeasedShard,
  { button, ...approving }: Approving & { button: Button },
): ReceiptRef | Refusal {
  // A press that is refused shows that its message is out of date.
  markDue(shard.sql, shard.now, button.id);
  return approve(shard, approving, (action) =>
    forbidden(
      obstacleTo(shard, button, action, action.decision.requirements) ?? refutation(shard, action),
      action.id,
    ),
  );
}

export function denyInSlack(
  shard: LeasedShard,
  { button, ...denying }: Denying & { button: Button },
): ReceiptRef | Refusal {
  markDue(shard.sql, shard.now, button.id);
  const action = storedAction(shard.sql, button.id);
  const obstacle =
    action?.status === "pending"
      ? obstacleTo(shard, button, action, [
          ...requirementsToday(shard.snapshot, action),
          ...denying.askedToday,
        ])
      : null;
  return forbidden(obstacle, button.id) ?? deny(shard, denying);
}
