import type { DescribedSubject } from "../action/action.ts";
import { type Amount, exceeds } from "../action/amount.ts";
import type { Agent } from "./policy.ts";
import type { RiskSettings } from "./schema/rules.ts";

export type RiskLevel = "LOW" | "MEDIUM" | "HIGH" | "CRITICAL";

export interface Risk {
  /** The first classification, from the action's type and the agent's roles alone. */
  category: RiskLevel;
  score: number;
  level: RiskLevel;
  parts: { base: number; role: number; amount: number; target: number };
}

export interface Classification {
  type: string;
  category: RiskLevel;
  base: number;
  role: number;
}

export const DEFAULT_BASE_RISK = {
  read: 0,
  write: 10,
  send_message: 20,
  transfer_funds: 30,
  delete: 40,
  change_permissions: 50,
};

function own<Value>(table: Record<string, Value>, key: string): Value | undefined {
  return Object.hasOwn(table, key) ? table[key] : undefined;
}

function highest(modifiers: number[]): number {
  return modifiers.length === 0 ? 0 : Math.max(...modifiers);
}

function levelOf(score: number): RiskLevel {
  if (score >= 70) return "CRITICAL";
  if (score >= 50) return "HIGH";
  return score >= 25 ? "MEDIUM" : "LOW";
}

/** Says what kind of action this is and how grave that is for this agent. It decides nothing. */
export function classify(settings: RiskSettings, agent: Agent, type: string): Classification {
  const base =
    own(settings.base, type) ??
    own(DEFAULT_BASE_RISK, type) ??
    settings.base.write ??
    DEFAULT_BASE_RISK.write;
  const role = highest(agent.roles.flatMap((name) => own(settings.roles, name) ?? []));
  return { type, base, role, category: levelOf(base + role) };
}

export function scoreRisk(
  settings: RiskSettings,
  { type, base, role, category }: Classification,
  { amount, sensitivity }: { amount: Amount } & Pick<DescribedSubject, "sensitivity">,
): Risk {
  const tiers = own(settings.amounts, type) ?? [];
  const parts = {
    base,
    role,
    amount: highest(tiers.filter(({ over }) => exceeds(amount, over)).map(({ add }) => add)),
    target: sensitivity,
  };
  const score = Math.max(0, Math.min(100, parts.base + parts.role + parts.amount + parts.target));
  return { category, score, level: levelOf(score), parts };
}
