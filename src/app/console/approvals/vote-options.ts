import type { FoundAction } from "../../../kernel/actions/find.ts";
import { withHeldRequest } from "../../../kernel/actions/held-request.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { passkeysOf } from "../../../kernel/control/passkeys.ts";
import { POLICY } from "../../../kernel/control/snapshot.ts";
import { agentOf } from "../../../kernel/decide.ts";
import { describeRequest } from "../../../kernel/describe.ts";
import { memoryNeeded } from "../../../kernel/facts/inform.ts";
import { qualifies, type Requirement } from "../../../kernel/model/action/quorum.ts";
import { type Decision, decide } from "../../../kernel/model/policy/decide.ts";
import type { Policy } from "../../../kernel/model/policy/policy.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { requirementsToday } from "../../../kernel/shard/action-status.ts";
import type { StoredAction } from "../../../kernel/shard/actions.ts";
import { needsPerson } from "../../../kernel/shard/inbox.ts";
import type { RenderPanels } from "../route.ts";
import { seatsOf } from "./wording.tsx";

/** What the page offers. The shard decides again, under today's rules. */
interface VoteOptions {
  mayDeny: boolean;
  /** Why the person cannot approve, or null. */
  obstacle: string | null;
  needsPasskey: boolean;
}

export interface Choice extends VoteOptions {
  action: StoredAction;
}

export function isUnderOldPolicy({ snapshot }: CallerContext, action: StoredAction): boolean {
  return action.assessment.policyHash !== snapshot.get(POLICY).hash;
}

/** Today's decision, where that takes neither a look-up nor a large read. Only a vote is worth those. */
async function decisionToday(
  context: CallerContext,
  { action, payload }: FoundAction,
): Promise<Decision | null> {
  const { policy, principals } = context.snapshot;
  const agent = principals.get(action.agent);
  if (!agent || !payload?.body) return null;
  const description = await withHeldRequest(context, { id: action.id, payload }, async (request) =>
    describeRequest(policy, request),
  );
  if (isRefusal(description) || memoryNeeded(policy, description)) return null;
  const occasion = { agent: agentOf(agent), count: action.count, now: context.clock.now() };
  return decide(policy, action.upstream, description.subjects, occasion);
}

/** The people whom a newer policy's further rules ask for. Without its decision, any of them may match. */
function furtherSeats(
  policy: Policy,
  { subjects, decision }: StoredAction,
  today: Decision | null,
): Requirement[] {
  const seats =
    today?.requirements ??
    subjects
      .flatMap((subject) => policy.rulesFor(subject))
      .filter((rule) => rule.decision === "REQUIRE_APPROVAL" && !rule.shadow)
      .map(seatsOf);
  return seats.filter(({ rule }) => !decision.requirements.some((need) => need.rule === rule));
}

export async function voteOptions(
  context: CallerContext,
  found: FoundAction,
  panels: RenderPanels,
): Promise<VoteOptions> {
  const { snapshot, caller } = context;
  const { action } = found;
  const requirements = requirementsToday(snapshot, action);
  const owner = snapshot.principals.get(action.agent)?.owner;
  const fits = (seat: Requirement): boolean => qualifies({ person: caller, withPasskey: true }, seat, owner);
  // An owner whose approval would not count may still say no.
  const mayRefuse = (seat: Requirement): boolean => fits({ ...seat, owner: seat.owner || true });
  const seats = requirements.filter(fits);
  const isOutdated = isUnderOldPolicy(context, action);
  const today = isOutdated ? await decisionToday(context, found) : null;
  const possible = isOutdated ? furtherSeats(snapshot.policy, action, today) : [];
  const hasPasskey = snapshot.get(passkeysOf(caller.id)).length > 0;
  const hasApproved = action.approvals.some(({ approver }) => approver === caller.id);
  const mayDeny = [...action.decision.requirements, ...requirements, ...possible].some(mayRefuse);
  const needsPasskey = hasPasskey && [...seats, ...possible.filter(fits)].some(({ passkey }) => passkey);
  const objection = (await panels("approvalObstacle", found)).find((one) => typeof one === "string");

  function obstacle(): string | null {
    if (snapshot.killCovering(action))
      return "A kill covers this action. It cannot be approved until that is released.";
    if (today?.decision === "BLOCK") return "The policy has changed, and now blocks it.";
    if (objection) return objection;
    if (possible.some(fits)) return null;
    if (seats.length === 0) {
      if (requirements.some(mayRefuse)) return "You own this agent, so your approval would not count.";
      return requirements.every((seat) => seat.owner === "only")
        ? "Only the agent's owner decides this."
        : "You do not have a role that decides this.";
    }
    if (!needsPerson(snapshot, caller.id, action))
      return hasApproved
        ? "You have approved it. It waits for someone else."
        : "It now waits for another role.";
    return !hasPasskey && seats.every(({ passkey }) => passkey)
      ? "This needs a passkey, and you have none. Ask an admin for an enrolment link."
      : null;
  }
  return { mayDeny, obstacle: obstacle(), needsPasskey };
}
