import { suggestName } from "./nearest.ts";
import { matchesPattern } from "./pattern.ts";
import type { Policy } from "./policy.ts";
import { DEFAULT_BASE_RISK } from "./risk.ts";
import type { Selector } from "./schema/rules.ts";
import type { Location, Report } from "./yaml-file.ts";

const ONLY_WITH_APPROVAL = ["approvers", "passkey", "reviewers", "standing", "run", "slack"] as const;
const NEVER_WITH_BLOCK = ["expires_in", "use_within", "max_executions", "monitor"] as const;

/** Finds the mistakes that lie between the parts of a policy: each would leave a key quietly doing nothing. */
export function crossCheck(policy: Policy, report: Report): void {
  const { rules, budgets, issuers } = policy.settings;
  const operations = policy.operations;
  const names = new Set(operations.map(({ name }) => name));
  const types = new Set([...Object.keys(DEFAULT_BASE_RISK), ...operations.map(({ type }) => type)]);
  const openPrefixes = [...policy.upstreams.values()].flatMap((upstream) => upstream.openPrefixes);

  const canMatch = (pattern: string): boolean => {
    const [fixed = "", wild] = pattern.split("*");
    if (wild === undefined) return policy.hasOperation(pattern);
    if (openPrefixes.some((prefix) => prefix.startsWith(fixed) || fixed.startsWith(prefix))) return true;
    const observed = [...policy.upstreams.values()].filter(({ settings }) => settings.mode === "observe");
    return [...names, ...observed.map(({ unmatched }) => unmatched.name)].some((name) =>
      matchesPattern(pattern, name),
    );
  };

  const checkOperations = (patterns: string[], at: Location): void => {
    for (const [index, pattern] of patterns.entries()) {
      if (!canMatch(pattern))
        report(
          [...at, "operations", index],
          `No operation is named "${pattern}".${suggestName(pattern, names)}`,
        );
    }
  };

  const checkSelectors = (key: string, selectors: Selector[]): void => {
    const ids = new Set<string>();
    for (const [index, selector] of selectors.entries()) {
      if (ids.has(selector.id)) report([key, index, "id"], `"${selector.id}" is used twice`);
      ids.add(selector.id);
      if (selector.roles && selector.agents) report([key, index, "agents"], "give roles or agents, not both");
      for (const type of selector.types ?? []) {
        if (!types.has(type))
          report([key, index, "types"], `No operation has the type "${type}".${suggestName(type, types)}`);
      }
      checkOperations(selector.operations, [key, index]);
    }
  };

  checkSelectors("rules", rules);
  for (const [index, rule] of rules.entries()) {
    const misplaced = {
      ALLOW: ONLY_WITH_APPROVAL,
      BLOCK: [...ONLY_WITH_APPROVAL, ...NEVER_WITH_BLOCK],
      REQUIRE_APPROVAL: [],
    };
    for (const key of misplaced[rule.decision]) {
      if (rule[key] !== undefined)
        report(["rules", index, key], `has no effect on a rule that decides ${rule.decision}`);
    }
    if (rule.standing && (rule.passkey || rule.reviewers)) {
      report(
        ["rules", index, "standing"],
        "cannot go with passkey or reviewers, which vouch for one exact action",
      );
    }
  }

  checkSelectors("budgets", budgets);
  for (const [index, budget] of budgets.entries()) {
    if (budget.calls === undefined && budget.amount === undefined)
      report(["budgets", index], "needs calls or amount");
    if (budget.approvers && budget.on_exceed === "BLOCK") {
      report(["budgets", index, "approvers"], "has no effect without on_exceed: REQUIRE_APPROVAL");
    }
  }

  for (const [index, issuer] of issuers.entries()) {
    if (issuers.findIndex(({ iss }) => iss === issuer.iss) < index)
      report(["issuers", index, "iss"], "is listed twice");
    checkOperations(issuer.operations, ["issuers", index]);
  }
}
