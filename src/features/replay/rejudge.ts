import { informOffline } from "../../app/knowledge.ts";
import type { DescribedSubject } from "../../kernel/model/action/action.ts";
import { describeRequirements } from "../../kernel/model/action/quorum.ts";
import { counted } from "../../kernel/model/plural.ts";
import { type Decision, decide } from "../../kernel/model/policy/decide.ts";
import { judge } from "../../kernel/model/policy/judge.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import type { Budget } from "../../kernel/model/policy/schema/rules.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import type { ReplayOutcome, Unjudged } from "./model/report.ts";
import { recalledFor } from "./recalled.ts";
import { describeRecorded, type RecordedCall } from "./recorded.ts";

/** What one policy makes of a recorded call. */
export class ReplayedCall {
  readonly policy: Policy;
  readonly subjects: DescribedSubject[];
  /** A refusal when the policy does not let the request reach its rules. */
  readonly #result: Decision | Refusal;
  readonly #call: RecordedCall;

  /** `original` is the policy that decided the call, if that is still kept. */
  static async of(
    policy: Policy,
    call: RecordedCall,
    original: Policy | null,
  ): Promise<ReplayedCall | Unjudged> {
    const description = await describeRecorded(policy, call);
    const informed = isRefusal(description)
      ? description
      : informOffline(policy, description, call.occasion, recalledFor(policy, original, call));
    if (isRefusal(informed)) return new ReplayedCall(policy, call, [], informed);
    const { subjects, lacking } = informed;
    if (lacking.length > 0)
      return lacking.some((name) => name.startsWith("facts.")) ? "no_facts" : "no_context";
    return new ReplayedCall(
      policy,
      call,
      subjects,
      decide(policy, call.request.upstream, subjects, call.occasion),
    );
  }

  constructor(policy: Policy, call: RecordedCall, subjects: DescribedSubject[], result: Decision | Refusal) {
    this.policy = policy;
    this.subjects = subjects;
    this.#call = call;
    this.#result = result;
  }

  get verdict(): ReplayOutcome["decision"] {
    return isRefusal(this.#result) ? "BLOCK" : this.#result.decision;
  }

  get detail(): string | null {
    if (isRefusal(this.#result)) return null;
    const { observed, requirements, reviewers } = this.#result;
    if (observed) return `observed ${observed}`;
    if (requirements.length === 0) return null;
    const people = requirements.map(
      (need) => describeRequirements([need]) + (need.owner === true ? ", who may be the owner" : ""),
    );
    return [...people.sort(), ...(reviewers > 0 ? [counted(reviewers, "reviewer")] : [])].join(" and ");
  }

  get reason(): string {
    return isRefusal(this.#result) ? this.#result.detail : this.#result.reasons.join(" ");
  }

  get shadow(): Decision["shadow"] {
    return isRefusal(this.#result) ? {} : this.#result.shadow;
  }

  get budgets(): Budget[] {
    return this.subjects.flatMap((subject) => this.policy.budgetsFor(subject, this.#call.occasion.agent));
  }

  get outcome(): ReplayOutcome {
    return { decision: this.verdict, detail: this.detail, rules: this.#decidingRules() };
  }

  #decidingRules(): string[] {
    if (isRefusal(this.#result)) return [];
    const { decision, observed, requirements } = this.#result;
    if (requirements.length > 0) return requirements.map(({ rule }) => rule);
    const ids = this.subjects
      .flatMap((subject) => judge(this.policy, subject, this.#call.occasion).results)
      .filter(
        ({ rule, error }) => !rule.shadow && (error ? "BLOCK" : rule.decision) === (observed ?? decision),
      )
      .map(({ rule }) => rule.id);
    return [...new Set(ids)];
  }
}
