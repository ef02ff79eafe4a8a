import { foresee } from "./foresee.ts";
import type { Operation } from "./operation.ts";
import { matchesAny } from "./pattern.ts";
import type { Policy, Rule } from "./policy.ts";
import { PRESETS } from "./presets/index.ts";
import { operationsOf } from "./presets/preset.ts";
import { LOOPBACK_HOST } from "./schema/common.ts";
import type { Upstream } from "./upstream.ts";
import { type Problem, type Report, YamlFile } from "./yaml-file.ts";

const STRICTNESS = { ALLOW: 0, REQUIRE_APPROVAL: 1, BLOCK: 2 };
/** An imported API has hundreds of operations that are blocked on purpose. */
const MAX_NAMED_OPERATIONS = 8;

function rulesOf(policy: Policy, { name, type }: Operation): Rule[] {
  return policy.rulesFor({ operation: name, type });
}

function warnOfUncovered(policy: Policy, { name, operations, settings }: Upstream, report: Report): void {
  if (settings.mode === "observe") {
    report(["upstreams", name, "mode"], "The rules are not enforced here: every call is forwarded.");
    return;
  }
  const blocked = [...operations].filter(([, one]) => rulesOf(policy, one).every((rule) => rule.shadow));
  // A policy uses a few of a preset's operations, and the rest are blocked on purpose.
  const preset =
    blocked.length < operations.size && settings.protocol === "http" && PRESETS[settings.preset ?? ""];
  const uncovered = blocked.filter(([key]) => !preset || !(key in operationsOf(preset)));
  const names = uncovered.map(([, operation]) => operation.name);
  if (names.length > MAX_NAMED_OPERATIONS) {
    const some = names.slice(0, MAX_NAMED_OPERATIONS).join(", ");
    report(["upstreams", name], `No rule covers ${names.length} operations, so they are blocked: ${some}, …`);
    return;
  }
  for (const [key, operation] of uncovered)
    report(["upstreams", name, "operations", key], `No rule covers ${operation.name}, so it is blocked.`);
}

/** Whether a rule's `roles`, `agents` or `types` select all that another's do. Absent means any. */
export function includesAll(wide: string[] | undefined, narrow: string[] | undefined): boolean {
  return !wide || (narrow?.every((name) => wide.includes(name)) ?? false);
}

/** Whether `other` leaves `rule` nothing to decide wherever both match. */
function outweighs(other: Rule, rule: Rule, isEarlier: boolean): boolean {
  if (other === rule || other.shadow || rule.shadow) return false;
  if (!includesAll(other.roles, rule.roles) || !includesAll(other.agents, rule.agents)) return false;
  // A matching rule's `monitor` holds even when a stricter rule decides.
  if (rule.monitor && other.decision !== "BLOCK") return false;
  if (other.decision !== rule.decision) return STRICTNESS[other.decision] > STRICTNESS[rule.decision];
  const addsTerms =
    (rule.max_executions ?? 1) !== (other.max_executions ?? 1) || rule.use_within || rule.message;
  const isTwin =
    other.when === rule.when &&
    includesAll(rule.roles, other.roles) &&
    includesAll(rule.agents, other.agents);
  return rule.decision !== "REQUIRE_APPROVAL" && !addsTerms && (isEarlier || !isTwin);
}

/** The rule's patterns that also reach operations which nobody declared, such as an MCP server's tools. */
export function openPatterns(policy: Policy, rule: Rule): string[] {
  const declared = new Set(policy.operations.map(({ name }) => name));
  const prefixes = [...policy.upstreams.values()].flatMap(({ openPrefixes }) => openPrefixes);
  return rule.operations.filter((pattern) => {
    const [fixed = ""] = pattern.split("*");
    const reaches = (prefix: string): boolean =>
      fixed.startsWith(prefix) || (pattern.includes("*") && prefix.startsWith(fixed));
    return !declared.has(pattern) && prefixes.some(reaches);
  });
}

function whyIdle(policy: Policy, rule: Rule): string | null {
  const selected = policy.operations.filter((operation) => rulesOf(policy, operation).includes(rule));
  const open = openPatterns(policy, rule);
  if (selected.length + open.length === 0)
    return "no operation has both one of its names and one of its types";
  const possible = selected.filter((operation) => foresee(policy, rule, operation) !== false);
  if (possible.length + open.length === 0) {
    const readsAmount = rule.condition?.reads.some(([variable]) => variable === "amount");
    return `its condition is never true${readsAmount ? ", as an operation that declares no amount has 0" : ""}`;
  }
  const position = policy.rules.indexOf(rule);
  const rivals = policy.rules.filter((other, index) => outweighs(other, rule, index < position));
  const winners = [
    ...possible.map((operation) =>
      rivals.find(
        (other) =>
          rulesOf(policy, operation).includes(other) &&
          (other.when === rule.when || foresee(policy, other, operation)),
      ),
    ),
    ...open.map((pattern) =>
      rivals.find(
        (other) =>
          matchesAny(other.operations, pattern) &&
          includesAll(other.types, rule.types) &&
          (!other.when || other.when === rule.when),
      ),
    ),
  ];
  if (winners.includes(undefined)) return null;
  const ids = [...new Set(winners.map((winner) => `"${winner?.id}"`))];
  return `${ids.join(" or ")} matches whenever it does, and is at least as strict`;
}

/** Local workerd calls any address, so this shows only after a deployment. */
function warnOfAddresses({ name, baseUrl, hosts }: Upstream, report: Report): void {
  const places = [
    [["url"], baseUrl] as const,
    ...[...hosts].map(([key, host]) => [["hosts", key, "url"], host.baseUrl] as const),
  ];
  for (const [at, url] of places) {
    const { hostname } = new URL(url);
    if (/^(\[|[\d.]+$)/.test(hostname) && !LOOPBACK_HOST.test(hostname))
      report(
        ["upstreams", name, ...at],
        `A deployed Worker cannot call an IP address such as ${hostname}. Give the service a host name.`,
      );
  }
}

/** `currency` itself, not a member of that name, compared with a text or a list. */
const CURRENCY_TEST = /(?<![\w."'])currency\s*(?:[=!]=\s*("\w*"|'\w*')|in\s*(\[[^\]]*\]))/g;

/** Services write `usd`, and a BLOCK or a budget that copies them would silently match nothing. */
function warnOfLowerCase(key: string, entries: { when?: string }[], report: Report): void {
  for (const [index, { when = "" }] of entries.entries()) {
    const compared = [...when.matchAll(CURRENCY_TEST)].map(([, one, list]) => one ?? list).join();
    const code = /["'](?![A-Z]{3})([A-Za-z]{3})["']/.exec(compared)?.[1];
    if (code)
      report(
        [key, index, "when"],
        `currency is in capitals, so it is never "${code}". Write "${code.toUpperCase()}".`,
      );
  }
}

/** What loads but is probably not meant, in the file's order. */
export function policyWarnings(text: string, policy: Policy): Problem[] {
  const file = new YamlFile(text);
  for (const upstream of policy.upstreams.values()) {
    warnOfUncovered(policy, upstream, file.report);
    warnOfAddresses(upstream, file.report);
  }
  for (const [index, rule] of policy.rules.entries()) {
    const why = whyIdle(policy, rule);
    if (why) file.report(["rules", index], `Rule "${rule.id}" can never matter: ${why}.`);
  }
  warnOfLowerCase("rules", policy.rules, file.report);
  warnOfLowerCase("budgets", policy.settings.budgets, file.report);
  return file.problems.toSorted((a, b) => a.line - b.line);
}
