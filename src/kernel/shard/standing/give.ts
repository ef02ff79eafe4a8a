import { gateReceipt } from "../../ledger/gate-receipt.ts";
import { withoutAssertions } from "../../model/action/quorum.ts";
import { narrowest, permittedLimits } from "../../model/action/standing.ts";
import type { StandingLimits } from "../../model/policy/decide.ts";
import { hasAccess, RESPONDERS } from "../../model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";
import { DAY, timestamp } from "../../model/time.ts";
import { maySeeGrant } from "../../visibility.ts";
import { currentAction, receiptApprovals, standingApprovals } from "../action-status.ts";
import type { StoredAction } from "../actions.ts";
import { type Approving, approve, type ReceiptRef, type Vote } from "../approvals.ts";
import type { LeasedShard } from "../scope.ts";
import { endOf, findStanding, forgetStanding, grantIdOf, type StandingGrant, saveStanding } from "./table.ts";

export const NO_SUCH_GRANT = refuse("not_found", "There is no such standing grant.");

function record(
  shard: LeasedShard,
  grant: StandingGrant,
  operation: `gate.${string}`,
  by: string,
): ReceiptRef {
  saveStanding(shard.sql, grant);
  const { id, agent, limits } = grant;
  const details = {
    standing_grant_id: id,
    agent,
    action_operation: grant.operation,
    calls: limits.calls,
    amount: limits.amount ?? null,
    ends_at: timestamp(endOf(grant)),
  };
  const facts = {
    action_id: grant.actionId,
    approvals: receiptApprovals(withoutAssertions(grant.approvals)),
    details,
  };
  const receipt = gateReceipt({ home: shard.home, now: shard.now, requester: by, operation }, facts);
  return { receiptId: shard.ledger.append(receipt, { notes: { target: grant.target } }).id };
}

function grantableLimits(
  { sql }: LeasedShard,
  action: StoredAction,
  asked: StandingLimits,
): StandingLimits | Refusal {
  return findStanding(sql, grantIdOf(action.id))?.revoked
    ? refuse("conflict", "The standing grant of this action has been revoked.")
    : permittedLimits(asked, action.decision.standing, action);
}

/** Widens a person's approval of an action to further calls like it. */
function giveStanding(
  shard: LeasedShard,
  { id: actionId, actor }: Vote,
  asked: StandingLimits,
): ReceiptRef | Refusal {
  const { sql, snapshot, now } = shard;
  const action = currentAction(shard, actionId);
  const approval =
    action &&
    standingApprovals(snapshot, action, action.approvals).find(({ approver }) => approver === actor.id);
  if (!action || !approval)
    return refuse("conflict", "A standing grant goes with an approval that still holds.");
  const limits = grantableLimits(shard, action, asked);
  if (isRefusal(limits)) return limits;

  const { agent, upstream, subjects, operation, target, keyId, session, account, currency, decimals } =
    action;
  const id = grantIdOf(actionId);
  const rules = action.decision.requirements.map(({ rule }) => rule);
  const unused = {
    approvals: [],
    limits,
    createdAt: approval.at,
    usedCalls: 0,
    usedAmount: "0",
    revoked: false,
  };
  const grant: StandingGrant = findStanding(sql, id) ?? {
    id,
    actionId,
    agent,
    upstream,
    subjects,
    operation,
    target,
    keyId,
    session,
    account,
    currency,
    decimals,
    rules,
    ...unused,
  };
  const earlier = standingApprovals(snapshot, grant, grant.approvals);
  if (earlier.some(({ approver }) => approver === actor.id)) return { receiptId: null };
  // An action waits 30 days at most, so by then none can be approved into giving its grant afresh.
  forgetStanding(sql, agent, now - 31 * DAY);
  const given = {
    ...grant,
    // The approval may have come earlier, by another key than the one that answers for this.
    approvals: [...earlier, { ...approval, keyId: actor.keyId }],
    limits: narrowest([grant.limits, limits]),
  };
  return record(shard, given, "gate.standing.grant", actor.id);
}

/** Both or neither: whoever is refused the grant must not have approved the action. */
export function approveWithGrant(
  shard: LeasedShard,
  input: Approving & { limits: StandingLimits },
): ReceiptRef | Refusal {
  const approved = approve(shard, input, (action) => {
    const limits = grantableLimits(shard, action, input.limits);
    return isRefusal(limits) ? limits : null;
  });
  return isRefusal(approved) ? approved : giveStanding(shard, input.vote, input.limits);
}

/** Taking a right away is open to more people than giving it: whoever has a role that gave it, admins and security. */
export function endStanding(
  shard: LeasedShard,
  { id, by }: { id: string; by: string },
): ReceiptRef | Refusal {
  const grant = findStanding(shard.sql, id);
  const person = shard.snapshot.principals.get(by);
  if (!grant || !person || !maySeeGrant(shard.snapshot, person, grant)) return NO_SUCH_GRANT;
  const sharesRole = grant.approvals.some(({ roles }) => roles.some((role) => person.roles.includes(role)));
  if (!sharesRole && !hasAccess(person, RESPONDERS)) {
    return refuse(
      "forbidden",
      "This is for people who share a role with its approvers, admins and security.",
    );
  }
  return grant.revoked
    ? { receiptId: null }
    : record(shard, { ...grant, revoked: true }, "gate.standing.revoke", by);
}
