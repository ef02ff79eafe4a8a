import type { CallerContext } from "../../../kernel/context.ts";
import { passkeysOf } from "../../../kernel/control/passkeys.ts";
import { POLICY } from "../../../kernel/control/snapshot.ts";
import { qualifies } from "../../../kernel/model/action/quorum.ts";
import { narrowest } from "../../../kernel/model/action/standing.ts";
import type { StandingLimits } from "../../../kernel/model/policy/decide.ts";
import { formatDuration } from "../../../kernel/model/time.ts";
import type { StoredAction } from "../../../kernel/shard/actions.ts";
import { needsPerson } from "../../../kernel/shard/inbox.ts";
import { href } from "../paths.ts";
import { Field, Notice } from "../ui/components.tsx";
import type { Markup } from "../ui/view.ts";

/** What the page offers. The shard decides again, under today's rules. */
interface VoteOptions {
  mayDeny: boolean;
  /** Why the person cannot approve, or null. */
  obstacle: string | null;
  needsPasskey: boolean;
}

export function isUnderOldPolicy({ snapshot }: CallerContext, action: StoredAction): boolean {
  return action.assessment.policyHash !== snapshot.get(POLICY).hash;
}

export function voteOptions(context: CallerContext, action: StoredAction): VoteOptions {
  const { snapshot, caller } = context;
  const { requirements } = action.decision;
  const owner = snapshot.principals.get(action.agent)?.owner;
  const seats = requirements.filter((seat) => qualifies({ person: caller, withPasskey: true }, seat, owner));
  const hasPasskey = snapshot.get(passkeysOf(caller.id)).length > 0;
  const hasApproved = action.approvals.some(({ approver }) => approver === caller.id);
  // A newer policy may ask for other people, or for a passkey, and the stored action cannot say.
  const isOutdated = isUnderOldPolicy(context, action);
  const mayDeny = isOutdated || requirements.some(({ role }) => caller.roles.includes(role));
  const mayAskForPasskey = (): boolean =>
    action.subjects.some((subject) => snapshot.policy.rulesFor(subject).some(({ passkey }) => passkey));
  const needsPasskey =
    hasPasskey && (seats.some(({ passkey }) => passkey) || (isOutdated && mayAskForPasskey()));

  function obstacle(): string | null {
    if (snapshot.killCovering(action))
      return "A kill covers this action. It cannot be approved until that is released.";
    if (isOutdated) return null;
    if (seats.length === 0)
      return mayDeny
        ? "You own this agent, so your approval would not count."
        : "You do not have a role that decides this.";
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

function StandingFields({ most }: { most: StandingLimits }): Markup {
  return (
    <div class="standing stack tight">
      <label class="choice">
        <input type="checkbox" name="standing" />
        Also allow further calls like it
      </label>
      <div class="stack tight limits">
        <p class="muted small">By this agent, to this operation and target, whatever the other parameters.</p>
        <div class="fields">
          <Field label="Calls" hint={`At most ${most.calls}`}>
            <input name="calls" inputmode="numeric" value={most.calls} />
          </Field>
          <Field label="Total" hint={most.amount === undefined ? "Optional" : `At most ${most.amount}`}>
            <input name="amount" inputmode="decimal" value={most.amount} />
          </Field>
          <Field label="For" hint={`At most ${formatDuration(most.for)}`}>
            <input name="for" value={formatDuration(most.for)} />
          </Field>
        </div>
      </div>
    </div>
  );
}

/** Posts the hash of each action as it was shown, so that a decision cannot land on anything else. */
export function DecisionForm({
  context,
  actions,
}: {
  context: CallerContext;
  actions: StoredAction[];
}): Markup {
  const options = actions.map((action) => voteOptions(context, action));
  const obstacle = options.find((one) => one.obstacle)?.obstacle;
  const needsPasskey = options.some((one) => one.needsPasskey);
  const mayDeny = options.every((one) => one.mayDeny);
  if (obstacle && !mayDeny) return <Notice tone="plain">{obstacle}</Notice>;
  const all = actions.length > 1 ? ` all ${actions.length}` : "";
  const standing = all || obstacle ? null : actions[0]?.decision.standing;
  return (
    <form method="post" action={href("/rulings")} class="stack decision">
      {obstacle && <Notice tone="plain">{obstacle}</Notice>}
      {actions.map(({ id, actionHash }) => (
        <input type="hidden" name="ruled" value={`${id} ${actionHash}`} />
      ))}
      <input type="hidden" name="passkey" value="" />
      <Field label="Comment (optional)" hint="The agent can read it.">
        <textarea name="comment" rows={2} maxlength={2000} />
      </Field>
      {standing && <StandingFields most={narrowest(standing)} />}
      <p class="notice bad" role="alert" hidden />
      <div class="row">
        {!obstacle && (
          <button
            type="submit"
            name="decision"
            value="approve"
            class="button primary"
            data-passkey={needsPasskey ? "" : undefined}
          >
            {`Approve${all}${needsPasskey ? " with passkey" : ""}`}
          </button>
        )}
        {mayDeny && (
          <button type="submit" name="decision" value="deny" class="button danger-outline">
            {`Deny${all}`}
          </button>
        )}
      </div>
    </form>
  );
}
