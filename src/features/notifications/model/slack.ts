import type { JsonObject } from "../../../kernel/model/json/value.ts";
import { shorten, visible } from "../../../kernel/model/text.ts";
import { kindOf, type NotificationEvent, tellsOfCalls } from "./event.ts";

/** Escaping can make a text five times as long, and Slack refuses a field over 2,000 characters. */
const MAX_FACT = 300;

const HEADLINES: Record<NotificationEvent["type"], string> = {
  "action.pending": "An action is waiting for approval",
  "action.approved": "An action was approved",
  "action.withdrawn": "An approval was withdrawn",
  "action.executed": "An action was sent",
  "action.denied": "An action was denied",
  "action.expired": "An action expired without running",
  "action.cancelled": "An action was cancelled",
  "action.blocked": "A waiting action is now blocked by the policy",
  "kill.engaged": "A kill switch is on",
  "kill.released": "A kill switch was released",
  "outcome.unknown": "A call may have run: its outcome is unknown",
  "ledger.restored": "A ledger was restored from a backup",
  "call.blocked": "A call was blocked",
  "budget.low": "A budget is nearly spent",
  "budget.spent": "A budget is spent, or has too little left for a call",
  "policy.changed": "The policy was changed",
  summary: "There were too many events to send one by one",
  test: "This is a test from Countersign",
};

/** The three characters with which Slack marks mentions and links. */
function escaped(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Slack reads no formatting, mention or emoji in such an object. */
function plainText(text: string): object {
  return { type: "plain_text", text: escaped(text), emoji: false };
}

function restoreFacts(details: JsonObject | null): Record<string, string | null> {
  const { home, sign } = details ?? {};
  return {
    Restored: home === "control" ? "Control" : `shard ${home}`,
    Sign: typeof sign === "string" ? sign : null,
    "Calls are refused until": "an admin runs countersign ledger recover",
  };
}

function factsOf({ type, data }: NotificationEvent): Record<string, string | null> {
  if (type === "test") return { "Sent by": data.by };
  if (type === "ledger.restored") return restoreFacts(data.details);
  if (type === "policy.changed")
    return { Version: String(data.version), By: data.by, "Agreed by": data.approvers.join(", ") };
  if (type === "summary")
    return {
      "Not sent": `${data.count} × ${data.event}`,
      Of: data.counts.map(({ name, count }) => `${name} (${count})`).join(", "),
      From: data.since,
      Until: data.until,
    };
  if ("budget" in data)
    return {
      Budget: `${data.budget}${data.shared ? ", shared by all agents" : ""}`,
      Used: `${data.text} per ${data.per}`,
      Agent: data.agent,
      "Calls over it": data.on_exceed === "BLOCK" ? "are blocked" : "need approval",
    };
  if ("kill_id" in data)
    return {
      Scope: data.scope,
      Stops: data.mode === "all" ? "every call" : "writes",
      By: data.by,
      Reason: data.reason,
    };
  const { summary, agent, operation, target, amount, money } = data;
  const call = {
    Summary: summary,
    Agent: agent,
    Operation: operation,
    Target: target,
    Amount: money ?? amount,
  };
  if (type === "call.blocked") return { ...call, Refusal: data.refusal, Rules: data.rules.join(", ") };
  if (!("action_id" in data)) return call;
  if (data.outcome) return { Outcome: data.outcome.text, ...call };
  const runs = { Runs: data.run && data.ends_at ? "by itself once it is approved" : null };
  if (type !== "action.pending") {
    const by = type === "action.withdrawn" ? "Withdrawn by" : "Decided by";
    return { ...call, ...runs, [by]: data.decided_by.join(", "), Comment: data.comment };
  }
  return {
    ...call,
    ...runs,
    Risk: `${data.risk.score} ${data.risk.level}`,
    Needs: data.approvers
      .map(({ role, count, owner_only }) => (owner_only ? "the agent's owner" : `${count} × ${role}`))
      .join(", "),
    "Decide by": data.ends_at,
  };
}

/** The body for an incoming webhook. Only the gateway's own words are ever formatted. */
export function slackMessage(
  notice: NotificationEvent,
  url: string,
  { withholdsCalls = false } = {},
): object {
  const headline = HEADLINES[notice.type];
  const facts = withholdsCalls && tellsOfCalls(kindOf(notice)) ? {} : factsOf(notice);
  const fields = Object.entries(facts).flatMap(([label, value]) =>
    value ? [plainText(`${label}: ${shorten(visible(value), MAX_FACT)}`)] : [],
  );
  const link = `<${escaped(url)}|${notice.type === "action.pending" ? "Review it" : "Open it"} in Countersign>`;
  return {
    text: headline,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [
      { type: "header", text: plainText(headline) },
      ...(fields.length > 0 ? [{ type: "section", fields }] : []),
      { type: "section", text: { type: "mrkdwn", text: link } },
    ],
  };
}
