import { type Claimed, claimOf } from "./claim.ts";
import type { CallerContext } from "./context.ts";
import type { DescribedCall } from "./describe.ts";
import { type Informed, informCall, memoryNeeded } from "./facts/inform.ts";
import type { UserAccount } from "./feature.ts";
import { ActionShape, type DescribedSubject, type Description } from "./model/action/action.ts";
import { type Decision, decide } from "./model/policy/decide.ts";
import { exemptions, type Occasion } from "./model/policy/judge.ts";
import { valuesFromFacts } from "./model/policy/knowledge.ts";
import type { Agent, Policy } from "./model/policy/policy.ts";
import type { Principal } from "./model/principal.ts";
import { isRefusal, type Refusal } from "./model/refusal.ts";
import { refuseCall } from "./refusals.ts";
import type { Assessment } from "./shard/actions.ts";
import { accountFor } from "./upstream/credentials.ts";
import { metered } from "./work-share.ts";
/** The policy's decision on a described request, for a number of executions. */
export interface Judged {
  count: number;
  decision: Decision;
  assessment: Assessment;
  /** The operation that decided, and that names the action. */
  subject: DescribedSubject;
  shape: ActionShape;
}

/** A judged call, with the grant that it claims. */
export interface DecidedCall extends DescribedCall, Informed, Judged, Omit<Claimed, "count"> {
  account?: Pick<UserAccount, "id" | "person">;
}

export function agentOf({ id, roles, owner, record }: Principal): Agent {
  return { id, roles, owner, record };
}

export function judgeCall(
  policy: Policy,
  upstream: string,
  description: Description,
  occasion: Occasion,
): Judged {
  const decision = decide(policy, upstream, description.subjects, occasion);
  const subject = description.subjects[decision.subject] ?? description.subjects[0];
  const assessment = { policyHash: policy.hash, at: occasion.now, agent: occasion.agent };
  return {
    count: occasion.count,
    decision,
    assessment,
    subject,
    shape: new ActionShape(description, subject),
  };
}

/** An agent is shown a value from a look-up only if its call is not blocked. */
function concealed(policy: Policy, subject: DescribedSubject): DescribedSubject {
  const hidden = valuesFromFacts(policy.declared(subject.operation)).map((value) => [value, null]);
  return hidden.length > 0 ? { ...subject, summary: null, ...Object.fromEntries(hidden) } : subject;
}

/** Judges a call, and marks the budgets that do not count it. */
function judgeInformed(
  context: CallerContext,
  upstream: string,
  description: Description,
  occasion: Occasion,
): Judged & { description: Description } {
  const { policy } = context.snapshot;
  return metered(context, () => {
    const judged = judgeCall(policy, upstream, description, occasion);
    for (const subject of description.subjects) {
      const exempt = exemptions(policy, subject, occasion);
      subject.exempt = exempt.length > 0 ? exempt : undefined;
    }
    if (judged.decision.decision !== "BLOCK" || !judged.subject.facts.knowledge)
      return { ...judged, description };
    const [first, ...others] = description.subjects;
    const shown: Description = {
      ...description,
      subjects: [concealed(policy, first), ...others.map((one) => concealed(policy, one))],
    };
    const subject = concealed(policy, judged.subject);
    return { ...judged, description: shown, subject, shape: new ActionShape(shown, subject) };
  });
}

/** Decides a call for the count of the grant that it claims, or of the action that it proposes. */
export async function decideCall(
  context: CallerContext,
  described: DescribedCall,
  proposedCount?: number,
): Promise<DecidedCall | Refusal> {
  const { count: wanted, ...claimed }: Claimed = proposedCount
    ? { claim: { kind: "none" }, count: proposedCount }
    : await claimOf(context, described);
  const isCapped = claimed.claim.kind === "outside";
  const agent = agentOf(context.caller);
  const at = (count: number): Occasion => ({ agent, count, now: context.clock.now() });

  const memory = memoryNeeded(context.snapshot.policy, described.description);
  const informed = memory
    ? await informCall(context, described, claimed.claim, at(isCapped ? 1 : wanted), memory)
    : described;
  if (isRefusal(informed)) return informed;

  const judge = (count: number): ReturnType<typeof judgeInformed> =>
    judgeInformed(context, described.upstream.name, informed.description, at(count));
  const judged = isCapped ? withinRules(judge, wanted) : judge(wanted);
  const allowance = claimed.allowance && { ...claimed.allowance, count: judged.count };
  const decided = { ...described, ...informed, ...claimed, ...judged, allowance };

  const account =
    judged.decision.decision === "BLOCK" || described.call.collects
      ? null
      : await accountFor(context, described.upstream);
  if (!isRefusal(account))
    return account ? { ...decided, account: { id: account.id, person: account.person } } : decided;
  // A call takes this refusal to the shard, where a kill or an earlier run takes precedence.
  return proposedCount
    ? refuseCall(context, described.call, account)
    : { ...decided, claim: { kind: "faulty", refusal: account } };
}

/** Lowers an outside token's count until the rules that match at that count allow it. */
function withinRules<Result extends Judged>(judge: (count: number) => Result, wanted: number): Result {
  const once = judge(1);
  for (let count = Math.min(wanted, once.decision.terms.maxExecutions); count > 1; ) {
    const judged = judge(count);
    if (count <= judged.decision.terms.maxExecutions) return judged;
    count = judged.decision.terms.maxExecutions;
  }
  // Judged again, so that the budgets are marked for this count.
  return wanted > 1 ? judge(1) : once;
}
