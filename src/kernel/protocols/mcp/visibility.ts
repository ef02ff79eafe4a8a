import type { DescribedSubject } from "../../model/action/action.ts";
import { judge } from "../../model/policy/judge.ts";
import { type Agent, type Policy, type Rule, selectsAgent } from "../../model/policy/policy.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { isToolName, operationOf } from "./describe.ts";

const NO_ARGUMENTS = { path: {}, query: {}, body: {}, method: "tools/call", headers: {}, unreadable: null };

function isSameForEveryCall({ condition }: Rule): boolean {
  return (condition?.reads ?? []).every(([variable]) => variable === "agent" || variable === "operation");
}

/** False only when the rules block the tool for this agent whatever its arguments, and at any time. */
export function canEverCall(policy: Policy, upstream: Upstream, agent: Agent, tool: string): boolean {
  if (!isToolName(tool)) return false;
  if (upstream.settings.mode === "observe") return true;
  const { name: operation, type, sensitivity } = operationOf(upstream, tool);
  const subject: DescribedSubject = {
    operation,
    type,
    sensitivity,
    known: true,
    target: null,
    amount: "0",
    summary: null,
    facts: NO_ARGUMENTS,
  };
  const rules = policy.rulesFor(subject).filter((rule) => !rule.shadow && selectsAgent(rule, agent));
  const certain = judge(policy, subject, { agent, count: 1, now: 0 }).results.filter(
    ({ rule }) => !rule.shadow && isSameForEveryCall(rule),
  );
  if (certain.some(({ rule, error }) => error !== null || rule.decision === "BLOCK")) return false;
  return certain.length > 0 || rules.some((rule) => rule.decision !== "BLOCK" && !isSameForEveryCall(rule));
}
