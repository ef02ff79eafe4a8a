import { narrowest } from "../../../kernel/model/action/standing.ts";
import { formatMoney } from "../../../kernel/model/money.ts";
import type { StandingLimits } from "../../../kernel/model/policy/decide.ts";
import { formatDuration } from "../../../kernel/model/time.ts";
import type { StoredAction } from "../../../kernel/shard/actions.ts";
import { href } from "../paths.ts";
import { typedAmount } from "../ui/amounts.ts";
import { Field, Notice } from "../ui/components.tsx";
import type { Markup } from "../ui/view.ts";
import type { Choice } from "./vote-options.ts";

function StandingFields({ most, action }: { most: StandingLimits; action: StoredAction }): Markup {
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
          <Field
            label={action.currency ? `Total (${action.currency})` : "Total"}
            hint={most.amount === undefined ? "Optional" : `At most ${formatMoney(most.amount, action)}`}
          >
            <input
              name="amount"
              inputmode="decimal"
              value={most.amount && typedAmount(most.amount, action)}
            />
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
export function DecisionForm({ choices }: { choices: Choice[] }): Markup {
  const actions = choices.map(({ action }) => action);
  const obstacle = choices.find((one) => one.obstacle)?.obstacle;
  const needsPasskey = choices.some((one) => one.needsPasskey);
  const mayDeny = choices.every((one) => one.mayDeny);
  if (obstacle && !mayDeny) return <Notice tone="plain">{obstacle}</Notice>;
  const all = actions.length > 1 ? ` all ${actions.length}` : "";
  const only = all || obstacle ? undefined : actions[0];
  const running = actions.filter(({ run }) => run).length;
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
      {only?.decision.standing && <StandingFields most={narrowest(only.decision.standing)} action={only} />}
      {running > 0 && !obstacle && (
        <Notice tone="warn">
          {all ? `${running} of these run by themselves` : "This runs by itself"}: the gateway sends the call
          as soon as it has its last approval, without the agent.
        </Notice>
      )}
      <p class="notice bad" role="alert" hidden />
      <div class="votes">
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
