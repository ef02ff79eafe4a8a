import type { ControlSnapshot } from "../../../kernel/control/snapshot.ts";
import { qualifies, type Requirement } from "../../../kernel/model/action/quorum.ts";
import type { Policy } from "../../../kernel/model/policy/policy.ts";
import { requirementsToday, unmetRequirements, voidCauseOf } from "../../../kernel/shard/action-status.ts";
import { payloadOf, type StoredAction } from "../../../kernel/shard/actions.ts";
import { outcomeOf } from "../../../kernel/shard/retries.ts";
import type { LeasedShard } from "../../../kernel/shard/scope.ts";
import { maySeeAction } from "../../../kernel/visibility.ts";
import { CHOICES } from "../model/button.ts";
import type { Situation } from "../model/message.ts";
import { type ShownRequest, showRequest } from "../model/request.ts";
import { DIRECT } from "../policy-keys.ts";
import type { Recipient } from "./messages.ts";

const MAX_DIRECT_MESSAGES = 50;
const REFUTED = "A reviewer has refuted this request. Read why in the console, and approve it there.";

/** Where a requirement's rule lets people decide. A budget and the risk threshold name no place. */
function placeOf({ rules }: Policy, { rule }: Requirement): string | undefined {
  return rules.find(({ id, shadow }) => id === rule && !shadow)?.slack;
}

export const isOpen = ({ status }: StoredAction): boolean => status === "pending" || status === "approved";

export function recipientsOf(snapshot: ControlSnapshot, action: StoredAction): Recipient[] {
  const { policy, principals } = snapshot;
  const places = Map.groupBy(requirementsToday(snapshot, action), (need) => placeOf(policy, need));
  const owner = principals.get(action.agent)?.owner;
  return [...places].flatMap(([place, needs]): Recipient[] => {
    if (place !== DIRECT) return place ? [{ channel: place, person: null }] : [];
    return principals
      .values()
      .filter(({ kind, active, email }) => kind === "person" && active && email)
      .filter((person) => needs.some((need) => qualifies({ person, withPasskey: false }, need, owner)))
      .take(MAX_DIRECT_MESSAGES)
      .map(({ id }) => ({ channel: null, person: id }))
      .toArray();
  });
}

export function maySee(snapshot: ControlSnapshot, { person }: Recipient, action: StoredAction): boolean {
  if (person === null) return snapshot.policy.settings.visibility === "everyone";
  const reader = snapshot.principals.get(person);
  return !!reader?.active && maySeeAction(snapshot, reader, action);
}

/** Why nobody may decide an action in Slack, if that is so. Every rule that asks for people must allow it. */
export function consoleOnly(
  policy: Policy,
  requirements: Requirement[],
  { isWhole }: ShownRequest,
): string | null {
  if (requirements.some(({ passkey }) => passkey)) return "It needs a passkey, so decide it in the console.";
  const strict = requirements.find((need) => !placeOf(policy, need));
  if (strict) return `"${strict.rule}" does not allow deciding in Slack, so decide it in the console.`;
  return isWhole ? null : "A message cannot show all of this request, so decide it in the console.";
}

/** The console shows a refutation beside its Approve button, and a message has no room for it. */
export function refutation(shard: LeasedShard, action: StoredAction): string | null {
  return shard.parts.some((part) => part.disputes?.(shard, action)) ? REFUTED : null;
}

function objection(shard: LeasedShard, action: StoredAction): string | null {
  if (shard.snapshot.killCovering(action))
    return "A kill switch covers it, so it cannot be approved for now.";
  // Not the refusal's own words, which can change with the clock and would keep a message changing.
  const isBlocked = shard.parts.some((part) => part.checkApproval?.(shard, action));
  return isBlocked ? "Its review is BLOCKED, so it cannot be approved for now." : refutation(shard, action);
}

/** It only reads: a kill or a revocation shows at once, and is recorded when the action is next used. */
export function situationOf(shard: LeasedShard, stored: StoredAction): Situation {
  const { sql, snapshot } = shard;
  const voidCause = isOpen(stored) ? voidCauseOf(snapshot, stored) : null;
  const action: StoredAction = voidCause ? { ...stored, status: "cancelled", voidCause } : stored;
  const shown = showRequest(action, payloadOf(sql, action.id));
  const known = { action, shown, outcome: outcomeOf(shard, action) };
  if (action.status !== "pending") return { ...known, waitingFor: [], offered: [], obstacle: null };
  const requirements = requirementsToday(snapshot, action);
  const waitingFor = unmetRequirements(snapshot, action, action.approvals, requirements);
  const elsewhere = consoleOnly(snapshot.policy, requirements, shown);
  if (elsewhere) return { ...known, waitingFor, offered: [], obstacle: elsewhere };
  const obstacle = objection(shard, action);
  return { ...known, waitingFor, offered: obstacle ? ["deny"] : CHOICES, obstacle };
}
