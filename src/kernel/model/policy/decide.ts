import type { Description } from "../action/action.ts";
import type { Requirement } from "../action/quorum.ts";
import { namesRead } from "./cel/expression.ts";
import { type Judgement, judge, type Occasion, type RuleResult } from "./judge.ts";
import type { Policy, Rule } from "./policy.ts";
import type { Risk } from "./risk.ts";
import { DEFAULT_APPROVERS, DEFAULT_TERMS, type RuleDocument } from "./schema/rules.ts";

const VERDICTS = ["ALLOW", "REQUIRE_APPROVAL", "BLOCK"] as const;
export type Verdict = (typeof VERDICTS)[number];

export type StandingLimits = NonNullable<RuleDocument["standing"]>;

export interface Terms {
  expiresIn: number;
  useWithin: number;
  maxExecutions: number;
}

/** Plain JSON: it is stored with an action, and a review compares it whole. */
export interface Decision {
  decision: Verdict;
  /** Which of the call's subjects decided. */
  subject: number;
  /** The enforced rules that matched. */
  rules: string[];
  /** Why, in a sentence each. */
  reasons: string[];
  risk: Risk;
  requirements: Requirement[];
  terms: Terms;
  /** How many independent automated reviewers must support it. */
  reviewers: number;
  /** The longest allowed silence between the agent's heartbeats, in milliseconds. */
  monitorEvery: number | null;
  /** The limits of each approval rule, if every one permits a standing grant. */
  standing: StandingLimits[] | null;
  /** What each matching shadow rule would have decided. */
  shadow: Record<string, Verdict>;
  /** What was decided but not enforced, because the upstream is only observed. */
  observed: Verdict | null;
  /** Set when a rule has the gateway run the call once it is approved. */
  run?: "on_approval";
}

/** The name under which the risk threshold asks for approval. No rule can have it. */
const RISK_THRESHOLD = "risk.approval_at";

interface Weighed {
  verdict: Verdict;
  reasons: string[];
  /** The rules whose terms apply. */
  deciding: Rule[];
  requirements: Requirement[];
}

function verdictOf({ rule, error }: RuleResult): Verdict {
  return error === null ? rule.decision : "BLOCK";
}

function strictest(verdicts: Verdict[]): Verdict {
  return VERDICTS.findLast((verdict) => verdicts.includes(verdict)) ?? "BLOCK";
}

function reasonFor({ rule, error }: RuleResult, operation: string): string {
  if (error !== null) {
    // The library's message may quote a value, and an agent is shown no fact.
    const facts = /^(memory\.|it takes more)/.test(error) ? [] : namesRead("facts", [rule.condition]);
    const cause =
      facts.length > 0
        ? `a value is missing or of another type, in the request or in facts.${facts.join(" or facts.")}`
        : error;
    return `Rule "${rule.id}" could not be evaluated: ${cause}.`;
  }
  const effect = { ALLOW: "allows", REQUIRE_APPROVAL: "asks for approval of", BLOCK: "blocks" }[
    rule.decision
  ];
  return `Rule "${rule.id}" ${effect} ${operation}.${rule.message ? ` ${rule.message}` : ""}`;
}

function weigh(policy: Policy, { subject, risk, results }: Judgement): Weighed {
  const enforced = results.filter(({ rule }) => !rule.shadow);
  if (enforced.length === 0) {
    const reason = subject.known
      ? `No rule allows ${subject.operation} for this agent.`
      : `No operation in the policy matches ${subject.target}. An admin can add one under upstreams.${subject.operation.split(".")[0]}.operations, and a rule for it.`;
    return { verdict: "BLOCK", reasons: [reason], deciding: [], requirements: [] };
  }
  const verdict = strictest(enforced.map(verdictOf));
  const winners = enforced.filter((result) => verdictOf(result) === verdict);
  const deciding = winners.map(({ rule }) => rule);
  const threshold = policy.settings.risk.approval_at;
  if (verdict === "ALLOW" && risk.score >= threshold) {
    const reasons = [`Its risk score of ${risk.score} reaches the approval threshold of ${threshold}.`];
    const requirements = [{ rule: RISK_THRESHOLD, ...DEFAULT_APPROVERS, passkey: false }];
    return { verdict: "REQUIRE_APPROVAL", reasons, deciding, requirements };
  }
  const requirements = (verdict === "REQUIRE_APPROVAL" ? deciding : []).map((rule) => ({
    rule: rule.id,
    ...(rule.approvers ?? DEFAULT_APPROVERS),
    passkey: rule.passkey ?? false,
  }));
  return {
    verdict,
    reasons: winners.map((result) => reasonFor(result, subject.operation)),
    deciding,
    requirements,
  };
}

function termsOf(rules: Rule[]): Terms {
  if (rules.length === 0) return DEFAULT_TERMS;
  return {
    expiresIn: Math.min(...rules.map((rule) => rule.expires_in ?? DEFAULT_TERMS.expiresIn)),
    useWithin: Math.min(...rules.map((rule) => rule.use_within ?? DEFAULT_TERMS.useWithin)),
    maxExecutions: Math.min(...rules.map((rule) => rule.max_executions ?? DEFAULT_TERMS.maxExecutions)),
  };
}

/** The strictest rule wins, over all of a call's operations. A pure function of its arguments. */
export function decide(
  policy: Policy,
  upstream: string,
  subjects: Description["subjects"],
  occasion: Occasion,
): Decision {
  const parts = subjects.map((subject, index) => {
    const judgement = judge(policy, subject, occasion);
    return { index, ...judgement, ...weigh(policy, judgement) };
  });
  const verdict = strictest(parts.map((part) => part.verdict));
  const winners = parts.filter((part) => part.verdict === verdict);
  const lead = winners.reduce((worst, part) => (part.risk.score > worst.risk.score ? part : worst));
  const deciding = [...new Set(winners.flatMap((part) => part.deciding))];
  const results = parts.flatMap((part) => part.results);
  const matched = [...new Set(results.map(({ rule }) => rule).filter((rule) => !rule.shadow))];
  const intervals = matched.flatMap((rule) => rule.monitor?.every ?? []);
  const standing = deciding.flatMap((rule) => rule.standing ?? []);
  const permitsStanding =
    verdict === "REQUIRE_APPROVAL" && subjects.length === 1 && standing.length === deciding.length;

  const decision: Decision = {
    decision: verdict,
    subject: lead.index,
    rules: matched.map(({ id }) => id),
    reasons: [...new Set(winners.flatMap((part) => part.reasons))],
    risk: lead.risk,
    requirements: [
      ...new Map(winners.flatMap((part) => part.requirements).map((need) => [need.rule, need])).values(),
    ],
    terms: termsOf(deciding),
    reviewers: Math.max(0, ...deciding.map((rule) => rule.reviewers?.count ?? 0)),
    monitorEvery: intervals.length > 0 ? Math.min(...intervals) : null,
    standing: permitsStanding ? standing : null,
    shadow: Object.fromEntries(
      results.filter(({ rule }) => rule.shadow).map((result) => [result.rule.id, verdictOf(result)]),
    ),
    observed: null,
    ...(deciding.some((rule) => rule.run) && { run: "on_approval" }),
  };
  const capped = withinMaxExecutions(decision, occasion.count);
  const observing = policy.upstreams.get(upstream)?.settings.mode === "observe" && occasion.count === 1;
  return observing ? onlyObserve(capped) : capped;
}

const NO_DEMANDS = { requirements: [], reviewers: 0, monitorEvery: null, standing: null };

export function withinMaxExecutions(decision: Decision, count: number): Decision {
  const most = decision.terms.maxExecutions;
  if (decision.decision === "BLOCK" || count <= most) return decision;
  const reasons = [`It asks for ${count} executions, and the rules' max_executions is ${most}.`];
  return { ...decision, ...NO_DEMANDS, decision: "BLOCK", reasons };
}

function onlyObserve(decision: Decision): Decision {
  const observed = decision.decision === "ALLOW" ? null : decision.decision;
  return { ...decision, ...NO_DEMANDS, decision: "ALLOW", observed };
}
