import { exceeds } from "../../../kernel/model/action/amount.ts";
import { formatMoney } from "../../../kernel/model/money.ts";
import { counted } from "../../../kernel/model/plural.ts";
import { couldUse } from "../../../kernel/model/policy/foresee.ts";
import { undeclaredOperation } from "../../../kernel/model/policy/operation.ts";
import type { Policy, Rule } from "../../../kernel/model/policy/policy.ts";
import { operationName } from "../../../kernel/model/policy/schema/operation.ts";
import { includesAll } from "../../../kernel/model/policy/warnings.ts";
import type { CallPattern } from "./call-patterns.ts";

/** The share of people's votes that must be denials before a BLOCK is drafted. */
const OFTEN = 0.8;

export interface RuleDraft {
  id: string;
  operations: string[];
  roles?: string[];
  agents?: string[];
  when?: string;
  decision: Rule["decision"];
}

export interface Suggestion {
  kind: "observed" | "often_blocked" | "always_approved" | "often_denied";
  why: string;
  rule: RuleDraft;
  /** An operation to declare for it. */
  declares?: { upstream: string; name: string; match: string; type: string };
  /** A narrower condition for the rule that asks people today. */
  narrows?: { id: string; when: string };
  /** An ALLOW that already does what `rule` would, so that the draft only narrows. */
  allowed_by?: string;
}

/** Hands out names that nothing has yet. */
function namer(taken: Iterable<string>): (wanted: string) => string {
  const used = new Set(taken);
  return (wanted) => {
    const stem = wanted.replace(/[^A-Za-z0-9_]+/g, "-").slice(0, 58);
    let name = stem;
    for (let serial = 2; used.has(name); serial++) name = `${stem}-${serial}`;
    used.add(name);
    return name;
  };
}

function whoMade({ shared_roles: [role], agents }: CallPattern): Pick<RuleDraft, "roles" | "agents"> {
  return role ? { roles: [role] } : { agents };
}

/** A comment in the old condition must not swallow what follows it. */
function bracketed(when: string): string {
  return when.includes("//") ? `(${when}\n)` : `(${when})`;
}

function allOf(rule: Rule, ...more: string[]): string | undefined {
  return (
    [...(rule.when ? [more.length > 0 ? bracketed(rule.when.trim()) : rule.when] : []), ...more].join(
      " && ",
    ) || undefined
  );
}

function inCurrency({ currency }: CallPattern): string[] {
  return currency ? [`currency == ${JSON.stringify(currency)}`] : [];
}

function amountText(amount: string, pattern: CallPattern): string {
  return pattern.currency ? formatMoney(amount, pattern) : `an amount of ${amount}`;
}

class Suggester {
  readonly #policy: Policy;
  readonly #ruleId: (wanted: string) => string;
  readonly #operationKey: (wanted: string) => string;
  readonly #conditions = new Map<string, Rule>();

  constructor(policy: Policy) {
    this.#policy = policy;
    this.#ruleId = namer(policy.rules.map(({ id }) => id));
    this.#operationKey = namer(
      [...policy.upstreams.values()].flatMap(({ operations }) => [...operations.keys()]),
    );
  }

  #declared({ upstream, match }: CallPattern): Suggestion["declares"] {
    if (!match) return undefined;
    const [method = "", path = ""] = match.split(" ");
    const words = [method, ...path.split("/").filter((segment) => !/^(v\d+|\{.*)?$/.test(segment))];
    const type = { GET: "read", HEAD: "read", DELETE: "delete" }[method] ?? "write";
    return { upstream, name: this.#operationKey(words.join("_").toLowerCase()), match, type };
  }

  #isCoveredNow(pattern: CallPattern): boolean {
    const upstream = this.#policy.upstreams.get(pattern.upstream);
    if (!upstream) return true;
    const [method = "", path] = pattern.match?.split(" ") ?? [];
    if (path) return upstream.routes.match(method, path.slice(1).split("/")) !== null;
    const agent = { id: pattern.agents[0] ?? "", roles: pattern.shared_roles };
    const operation = undeclaredOperation(pattern.operation, 0, pattern.type);
    const hasPlainRule = this.#policy.rulesFor(pattern).some(({ when }) => !when);
    return (
      !this.#policy.hasOperation(pattern.operation) ||
      (hasPlainRule && couldUse(this.#policy, operation, agent))
    );
  }

  /** Only reads that were let through are drafted as ALLOW: an agent's persistence is no reason to trust it. */
  forUncovered(pattern: CallPattern): Suggestion[] {
    if (this.#isCoveredNow(pattern)) return [];
    const declares = this.#declared(pattern);
    const operation = declares ? `${pattern.upstream}.${declares.name}` : pattern.operation;
    const wasObserved = pattern.fate === "observed";
    const decision = wasObserved && (declares ?? pattern).type === "read" ? "ALLOW" : "REQUIRE_APPROVAL";
    const fate = wasObserved ? "let through by observe mode" : "blocked";
    return [
      {
        kind: wasObserved ? "observed" : "often_blocked",
        why: `${pattern.match ?? operation}: ${counted(pattern.count, "call")} that no rule covers, ${fate}.`,
        rule: { id: this.#ruleId(operation), operations: [operation], ...whoMade(pattern), decision },
        declares,
      },
    ];
  }

  #plainAllow(pattern: CallPattern, { roles, agents }: Rule): Rule | undefined {
    return this.#policy
      .rulesFor(pattern)
      .filter(({ decision, shadow, when }) => decision === "ALLOW" && !shadow && !when)
      .filter(({ max_executions = 1 }) => max_executions === 1)
      .find((other) => includesAll(other.roles, roles) && includesAll(other.agents, agents));
  }

  /** The strictest rule wins, so the approval rule must give up exactly what the new one allows. */
  forApproved(pattern: CallPattern, rule: Rule): Suggestion[] {
    if (rule.passkey || rule.reviewers || rule.monitor || pattern.most_amount === null) return [];
    const who = whoMade(pattern);
    // The rule is also asked under the operation's old name, so an exception for the new one would do nothing.
    const formerName = this.#policy.declared(pattern.operation)?.formerly?.operation;
    if (formerName && formerName !== pattern.operation) return [];
    // Approvals of 0 say nothing about larger amounts, unless the operation has no other.
    const hasAmount = this.#policy.operations.some(
      ({ name, amount }) => name === pattern.operation && amount,
    );
    const limit =
      hasAmount || pattern.most_amount !== "0"
        ? [...inCurrency(pattern), `amount <= ${pattern.most_amount}`]
        : [];
    const unlimited = pattern.without_amount > 0 ? " Calls that give no amount still wait." : "";
    const agents = who.roles
      ? `${JSON.stringify(who.roles[0])} in agent.roles`
      : `agent.id in ${JSON.stringify(who.agents)}`;
    const exempt = [`operation == ${JSON.stringify(pattern.operation)}`, agents, ...limit].join(" && ");
    const current = this.#conditions.get(rule.id) ?? rule;
    const when = allOf(current, `!(${exempt})`) ?? "";
    this.#conditions.set(rule.id, { ...rule, when });
    const { roles, agents: named } = rule;
    const alsoWho = JSON.stringify(who) === JSON.stringify({ roles, agents: named }) ? [] : [agents];
    return [
      {
        kind: "always_approved",
        why: `${pattern.operation}: people approved all ${counted(pattern.count, "call")} that "${rule.id}" asked them about${limit.length > 0 ? `, up to ${amountText(pattern.most_amount, pattern)}` : ""}.${unlimited}`,
        rule: {
          id: this.#ruleId(`${rule.id}-routine`),
          operations: [pattern.operation],
          roles,
          agents: named,
          when: allOf(rule, ...alsoWho, ...limit),
          decision: "ALLOW",
        },
        narrows: { id: rule.id, when },
        allowed_by: this.#plainAllow(pattern, rule)?.id,
      },
    ];
  }

  forDenied(pattern: CallPattern, rule: Rule, approved: CallPattern | undefined): Suggestion[] {
    const total = pattern.count + (approved?.count ?? 0);
    const least = pattern.least_amount;
    const most = approved?.without_amount ? null : (approved?.most_amount ?? "0");
    const isAbove = least !== null && most !== null && exceeds(least, most);
    if (!isAbove && pattern.count < OFTEN * total) return [];
    const { roles, agents } = rule;
    return [
      {
        kind: "often_denied",
        why: `${pattern.operation}: people denied ${pattern.count} of ${counted(total, "call")} that "${rule.id}" asked them about${isAbove ? `, and all from ${amountText(least, pattern)}` : ""}.`,
        rule: {
          id: this.#ruleId(`${rule.id}-refused`),
          operations: [pattern.operation],
          roles,
          agents,
          when: allOf(rule, ...inCurrency(pattern), ...(isAbove ? [`amount >= ${least}`] : [])),
          decision: "BLOCK",
        },
      },
    ];
  }
}

/** Draft rules for a person to review. A pattern of votes or refusals needs at least `least` calls. */
export function suggestionsFrom(policy: Policy, patterns: CallPattern[], least: number): Suggestion[] {
  const suggester = new Suggester(policy);
  const observed = patterns.filter(({ fate }) => fate === "observed");
  return patterns.flatMap((pattern) => {
    const isAlike = ({ operation, match, rule, currency }: CallPattern): boolean =>
      operation === pattern.operation &&
      match === pattern.match &&
      rule === pattern.rule &&
      currency === pattern.currency;
    // An agent chooses an MCP tool's name, and a `*` in one would be a wildcard in a rule.
    if (!pattern.match && !operationName.safeParse(pattern.operation).success) return [];
    if (pattern.fate === "observed") return suggester.forUncovered(pattern);
    if (pattern.count < least) return [];
    if (pattern.fate === "blocked") return observed.some(isAlike) ? [] : suggester.forUncovered(pattern);
    const rule = policy.rules.find(({ id }) => id === pattern.rule);
    const opposite = patterns.find((other) => other !== pattern && isAlike(other));
    // A limit that was learnt in no known currency would hold for every currency.
    if (!rule || (!pattern.currency && policy.declared(pattern.operation)?.currency)) return [];
    if (pattern.fate === "denied") return suggester.forDenied(pattern, rule, opposite);
    return opposite ? [] : suggester.forApproved(pattern, rule);
  });
}
