import type { JsonObject } from "../../../kernel/model/json/value.ts";
import type { CallOutcome, OutcomeWords } from "../../../kernel/model/outcome.ts";
import type { Receiver } from "../policy-keys.ts";

const ACTION_EVENTS = [
  "action.pending",
  "action.approved",
  "action.withdrawn",
  "action.executed",
  "action.denied",
  "action.expired",
  "action.cancelled",
  "action.blocked",
] as const;
const KILL_EVENTS = ["kill.engaged", "kill.released"] as const;
export const DEFAULT_EVENTS = [...ACTION_EVENTS, ...KILL_EVENTS, "ledger.restored"] as const;
/** An upstream's outage makes an unknown outcome of every call, so that event is sent only where it is asked for. */
const BUDGET_EVENTS = ["budget.low", "budget.spent"] as const;
export const EVENTS = [
  ...DEFAULT_EVENTS,
  "outcome.unknown",
  "call.blocked",
  ...BUDGET_EVENTS,
  "policy.changed",
] as const;
export type EventType = (typeof EVENTS)[number];

/** Whether an event tells of an agent's calls, which `visibility: involved` keeps from most people. */
export function tellsOfCalls(type: EventType | "test"): boolean {
  return /^(action|outcome|call|budget)\./.test(type);
}

/** A summary counts as the events that it stands for. */
export function kindOf({ type, data }: NotificationEvent): EventType | "test" {
  return type === "summary" ? data.event : type;
}

export type ActionEventType = (typeof ACTION_EVENTS)[number];

export interface CallData {
  receipt_id: string;
  agent: string;
  operation: string | null;
  target: string | null;
  amount: string | null;
  currency: string | null;
  /** The amount as people read it, where its currency is known. */
  money: string | null;
  summary: string | null;
}

export interface ActionData extends CallData {
  action_id: string;
  action_hash: string;
  intent: string | null;
  /** The agent's own unchecked claim. */
  reason: string | null;
  run: "on_approval" | null;
  /** Only in `action.executed`. */
  outcome?: CallOutcome & Pick<OutcomeWords, "ran" | "label"> & { text: string };
  risk: { score: number; level: string };
  /** With `owner_only`, the agent's owner decides and the role means nothing. */
  approvers: { role: string; count: number; owner_only?: true }[];
  /** The end of the time to decide or, once approved, to run it. Null when it is closed. */
  ends_at: string | null;
  decided_by: string[];
  /** The deciding person's words, or why the gateway cancelled it. */
  comment: string | null;
}

interface KillData {
  receipt_id: string;
  kill_id: string;
  scope: string;
  mode: string;
  reason: string;
  by: string;
}

interface BlockData extends CallData {
  refusal: string;
  rules: string[];
}

export interface BudgetData {
  receipt_id: string;
  /** Whose call it was. */
  agent: string;
  budget: string;
  shared: boolean;
  by: string;
  /** The same for every event of one account, and says nothing else. */
  account: string;
  per: string;
  on_exceed: string;
  limit_calls: number | null;
  limit_amount: string | null;
  used_calls: number;
  used_amount: string;
  currency: string | null;
  /** Such as "$850.00 of $1,000.00". */
  text: string;
}

interface PolicyData {
  receipt_id: string;
  version: number;
  policy_hash: string;
  previous_policy_hash: string | null;
  by: string;
  approvers: string[];
}

/** Stands for the events of one type that a flood kept from being sent one by one. */
export interface SummaryData {
  event: EventType;
  count: number;
  /** By agent, budget or admin. Those who came after the list was full are only in `count`. */
  counts: { name: string; count: number }[];
  since: string;
  until: string;
}

/** Something that happened, as a webhook's body tells it. */
export type NotificationEvent = { timestamp: string } & (
  | { type: ActionEventType; data: ActionData; isSummaryFromFacts?: boolean }
  | { type: (typeof KILL_EVENTS)[number]; data: KillData }
  | { type: "outcome.unknown"; data: CallData }
  | { type: "ledger.restored"; data: { receipt_id: string; details: JsonObject | null } }
  | { type: "call.blocked"; data: BlockData }
  | { type: (typeof BUDGET_EVENTS)[number]; data: BudgetData }
  | { type: "policy.changed"; data: PolicyData }
  | { type: "summary"; data: SummaryData }
  | { type: "test"; data: { by: string } }
);

/** The console page where a person can act on it, below `/gate/console`. */
export function consolePathOf({ type, data }: NotificationEvent): string {
  if (type === "summary") return data.event === "policy.changed" ? "/policy" : "/activity";
  if (type === "test") return "";
  return "action_id" in data ? `/actions/${data.action_id}` : `/receipts/${data.receipt_id}`;
}

export function isFor(receiver: Receiver, event: NotificationEvent): boolean {
  const { type, data } = event;
  const action = "action_id" in data ? data : null;
  if (receiver.type === "agent") return action?.agent === receiver.agent && type !== "action.pending";
  const { events, approver_roles: roles } = receiver;
  if (!events.some((wanted) => wanted === kindOf(event))) return false;
  return (
    !action || !roles || action.approvers.some(({ role, owner_only }) => !owner_only && roles.includes(role))
  );
}

/** An agent is shown no fact, so its receiver gets no summary that was made from one. */
export function asToldTo(receiver: Receiver, event: NotificationEvent): NotificationEvent {
  if (!("isSummaryFromFacts" in event)) return event;
  const { isSummaryFromFacts, ...told } = event;
  return isSummaryFromFacts && receiver.type === "agent"
    ? { ...told, data: { ...told.data, summary: null } }
    : told;
}
