import { describeRequirements, type Requirement } from "../../../kernel/model/action/quorum.ts";
import { type CallOutcome, describeOutcome, outcomeSentence } from "../../../kernel/model/outcome.ts";
import { shorten } from "../../../kernel/model/text.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import type { ActionStatus, StoredAction } from "../../../kernel/shard/actions.ts";
import { type Lines, link, plainText, section } from "./blocks.ts";
import { type ButtonName, buttons } from "./button.ts";
import { amountOf, labelled, type ShownRequest } from "./request.ts";

const MAX_REASON = 400;
const MAX_COMMENT = 200;

/** The fields of `chat.postMessage` and `chat.update`. `text` is what a notification shows. */
export interface Message {
  text: string;
  blocks: string;
}

/** An action as it stands now. */
export interface Situation {
  action: StoredAction;
  shown: ShownRequest;
  outcome: CallOutcome | null;
  /** One for each person who is still needed. */
  waitingFor: Requirement[];
  offered: readonly ButtonName[];
  /** Why a waiting action is not offered both. */
  obstacle: string | null;
}

const HEADLINES: Record<ActionStatus, string> = {
  pending: "Waiting for approval",
  approved: "Approved, and not sent yet",
  denied: "Denied",
  blocked: "Blocked by the policy",
  expired: "Expired",
  cancelled: "Cancelled",
  executed: "Approved and sent",
};

/** Once a call has gone out, its outcome is the headline, whatever the action's status. */
function headlineOf({ action, outcome }: Situation): string {
  if (!outcome || action.status === "pending") return HEADLINES[action.status];
  const { label } = describeOutcome(outcome);
  return `${action.standingGrantId ? "Under a standing grant" : "Approved"}. Outcome: ${label.toLowerCase()}`;
}

function seatsOf(waitingFor: Requirement[]): string {
  const byRule = Map.groupBy(waitingFor, ({ rule }) => rule).values();
  return describeRequirements(
    [...byRule].flatMap((seats) => seats.slice(0, 1).map((need) => ({ ...need, count: seats.length }))),
  );
}

function progressLines({ action, outcome, waitingFor, obstacle }: Situation): Lines {
  const { status, approvals, denial, voidCause, standingGrantId, count, uses, endsAt } = action;
  const vote = (verb: string, by: string, comment: string | null): string =>
    `${verb} by ${by}${comment ? `: ${shorten(comment, MAX_COMMENT)}` : "."}`;
  return [
    outcome && outcomeSentence(outcome, uses > 1 ? "The latest call" : "The call"),
    count > 1 && uses > 0 && `${uses} of its ${count} executions are used.`,
    standingGrantId
      ? `It needed no decision: the standing grant ${standingGrantId} covered it.`
      : voidCause && `It is void, because ${voidCause}.`,
    ...approvals.map(({ approver, comment }) => vote("Approved", approver, comment)),
    denial && vote("Denied", denial.by, denial.comment),
    waitingFor.length > 0 && `It needs ${seatsOf(waitingFor)}, by ${timestamp(endsAt)}.`,
    status === "approved" && `The approval can be used until ${timestamp(endsAt)}.`,
    // Or its reader, who sees "failed", might do the job by hand.
    status === "approved" && action.run && outcome && "The gateway will send it again by itself.",
    obstacle,
  ];
}

function message(headline: string, blocks: object[]): Message {
  return {
    text: headline,
    blocks: JSON.stringify([{ type: "header", text: plainText([headline]) }, ...blocks]),
  };
}

/** Only the gateway's own link is ever formatted. */
export function messageFor(situation: Situation, url: string, nonce: string): Message {
  const { action, shown, offered } = situation;
  const { id, actionHash, withdrawals = 0, decision, reason } = action;
  const about = [
    labelled("Amount", amountOf(action)),
    `Operation: ${action.operation}`,
    labelled("Target", action.target),
  ];
  return message(headlineOf(situation), [
    ...section(shown.call),
    ...section(shown.request),
    ...section(shown.facts),
    ...section([reason && `The agent's own words, unchecked: ${shorten(reason, MAX_REASON)}`]),
    ...section(
      action.erased ? [] : [`Risk: ${decision.risk.score} ${decision.risk.level}`, ...decision.reasons],
    ),
    { type: "divider" },
    ...section(progressLines(situation)),
    ...buttons(offered, { id, hash: actionHash, nonce, withdrawals }, about),
    link(url, "Open it in Countersign"),
  ]);
}

/** For readers who may no longer see the action, and for an action that cannot be drawn. */
export function blankMessage(url: string): Message {
  return message("This action is not shown here", [link(url, "Open it in Countersign")]);
}
