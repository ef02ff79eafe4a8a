import { describeRequirements } from "../model/action/quorum.ts";
import type { Kill } from "../model/kill.ts";
import type { Decision } from "../model/policy/decide.ts";
import { describeBudget } from "../model/policy/escalate.ts";
import type { Budget } from "../model/policy/schema/rules.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import { visible } from "../model/text.ts";
import { timestamp } from "../model/time.ts";
import type { CallFacts, StoredAction } from "./actions.ts";

export function killedRefusal(kill: Kill): Refusal {
  const detail = `A kill switch is on for ${kill.scope}${kill.mode === "writes" ? " (writes)" : ""}. Do not retry until it is released.`;
  return refuse("killed", `${detail} Its reason: ${visible(kill.reason)}`, { facts: { kill_id: kill.id } });
}

export function blockedRefusal({ reasons }: Decision): Refusal {
  return refuse("policy_blocked", reasons.join(" "));
}

export function budgetRefusal(budget: Budget): Refusal {
  return refuse("budget_exceeded", `The call would go over the ${describeBudget(budget)}.`, {
    facts: { budget: budget.id },
  });
}

function alreadyExecuted(receiptId: string | undefined, actionId: string | null): Refusal {
  return refuse(
    "already_executed",
    `This call was sent before and was not sent again. Its outcome is in receipt ${receiptId}.`,
    {
      actionId: actionId ?? undefined,
      facts: { receipt_id: receiptId },
    },
  );
}

/** For a call that repeats an action. A denial also stops other sessions and agents, which may not read that action. */
export function repeatRefusal(action: StoredAction, { agent, session }: CallFacts): Refusal {
  const mayRead = agent === action.agent && (!session || session === action.session);
  return mayRead || !action.denial
    ? closedRefusal(action)
    : refuse("approval_denied", `${action.denial.by} denied this call, so do not repeat it.`);
}

/** Why an action cannot run now. */
export function closedRefusal(action: StoredAction, byToken = false): Refusal {
  const more = { actionId: action.id };
  const reasons = action.decision.reasons.join(" ");
  switch (action.status) {
    case "pending": {
      const people = describeRequirements(action.decision.requirements);
      const next = action.run
        ? "It will run by itself once it is approved, so do not try another way. Send the same request again to collect its reply."
        : "Send the same request again once it is approved.";
      return refuse(
        "approval_pending",
        `Waiting for approval by ${people} (action ${action.id}). ${reasons} ${next}`,
        more,
      );
    }
    case "denied": {
      const comment = action.denial?.comment ? ` Their comment: ${visible(action.denial.comment)}` : "";
      return refuse(
        "approval_denied",
        `${action.denial?.by} denied this call, so do not repeat it.${comment}`,
        more,
      );
    }
    case "blocked":
      return refuse("policy_blocked", reasons, more);
    case "expired":
      return refuse("token_expired", `The action expired at ${timestamp(action.endsAt)}.`, more);
    case "executed":
      return byToken
        ? refuse("token_spent", "The token has been used already.", more)
        : alreadyExecuted(action.receiptIds.at(-1), action.id);
    case "cancelled":
      return refuse("token_void", `The action is void because ${action.voidCause}.`, more);
    case "approved":
      throw new Error("An approved action is not closed.");
  }
}
