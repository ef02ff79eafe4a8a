import type { Subject, UpstreamRequest } from "../action/action.ts";
import type { CallOutcome } from "../outcome.ts";
import type { KeptKnowledge } from "../policy/knowledge.ts";
import type { Agent } from "../policy/policy.ts";
import type { Refusal } from "../refusal.ts";

/** A call's place in its agent's trace, and its times by the Worker's clock. */
export interface CallSpan {
  /** A W3C `traceparent`. */
  parent?: string;
  arrivedAt: number;
  sentAt?: number;
  endedAt?: number;
}

/** An account of a budget that a call takes to four fifths (`low`) or to its limit (`spent`), or does not fit in (`over`). */
export interface BudgetMark {
  id: string;
  account: string;
  level: "low" | "spent" | "over";
  /** What the account has used, with this call unless it is `over`. */
  calls: number;
  amount: string;
}

/** What is kept beside an entry, unsigned and erasable, for search, replay and investigation. */
export interface CallNotes {
  request?: Pick<UpstreamRequest, "upstream" | "method" | "path" | "query" | "bound">;
  subjects?: Subject[];
  /** Why the body could not be parsed. */
  unreadable?: string;
  target?: string | null;
  amount?: string | null;
  currency?: string | null;
  decimals?: number;
  /** For each subject: the facts, context and memory that its rules saw. */
  knowledge?: KeptKnowledge[];
  /** With the facts, it gives the receipt's `facts_hash`. */
  factsSalt?: string;
  summary?: string | null;
  /** The agent as the decision saw it. */
  agent?: Agent;
  /** The API key that made the call. */
  keyId?: string;
  /** The agent's own unchecked claim. */
  reason?: string | null;
  /** A person's words on a decision. */
  comment?: string | null;
  /** What the caller was told. */
  refusal?: Refusal;
  /** The earlier attempt whose stored reply the caller was given. */
  replayed?: CallOutcome;
  /** Only while a feature traces calls. */
  span?: CallSpan;
  budgets?: BudgetMark[];
}
