import {
  ActionShape,
  type Allowance,
  type DescribedSubject,
  type Description,
} from "./model/action/action.ts";
import { type Decision, decide } from "./model/policy/decide.ts";
import type { Agent, Policy } from "./model/policy/policy.ts";
import type { Principal } from "./model/principal.ts";
import type { Assessment } from "./shard/actions.ts";

/** A described request with the policy's decision on it. */
export interface Judged {
  description: Description;
  count: number;
  decision: Decision;
  assessment: Assessment;
  /** The operation that decided, and that names the action. */
  subject: DescribedSubject;
  shape: ActionShape;
}

export interface Judging {
  policy: Policy;
  upstream: string;
  description: Description;
  agent: Principal;
  now: number;
}

export function agentOf({ id, roles, owner, record }: Principal): Agent {
  return { id, roles, owner, record };
}

export function judgeCall(
  { policy, upstream, description, now, ...judging }: Judging,
  count: number,
): Judged {
  const agent = agentOf(judging.agent);
  const decision = decide(policy, upstream, description.subjects, { agent, count, now });
  const subject = description.subjects[decision.subject] ?? description.subjects[0];
  const assessment = { policyHash: policy.hash, at: now, agent };
  return { description, count, decision, assessment, subject, shape: new ActionShape(description, subject) };
}

/** The window that an agent asked for. */
export type RequestedWindow = Partial<Pick<Allowance, "notBefore" | "expiresAt">>;

/** A new action's window: what was asked for, within the time to decide and the time to use. */
export function allowanceOf(
  { count, assessment: { at } }: Judged,
  decision: Decision,
  asked: RequestedWindow = {},
): Allowance {
  const { expiresIn, useWithin } = decision.terms;
  const latest = at + useWithin + (decision.decision === "ALLOW" ? 0 : expiresIn);
  return { count, notBefore: asked.notBefore ?? at, expiresAt: Math.min(asked.expiresAt ?? latest, latest) };
}
