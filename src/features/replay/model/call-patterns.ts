import * as z from "zod";
import { exceeds } from "../../../kernel/model/action/amount.ts";
import type { Agent } from "../../../kernel/model/policy/policy.ts";

/** Agents choose paths and tool names, so the number of patterns needs a bound. */
const MAX_PATTERNS = 2000;
const MAX_NAMED_AGENTS = 20;

const text = z.string();

/** Calls of one kind that met one fate. */
export const callPatternSchema = z.object({
  fate: z
    .enum(["observed", "blocked", "approved", "denied"])
    .describe("The first two are calls that no rule covered: forwarded in observe mode, or refused."),
  upstream: text,
  operation: text,
  type: text,
  match: text.nullable().describe("For requests that matched no operation, a pattern that would."),
  rule: text.nullable().describe("The rule that asked people."),
  currency: text.optional().describe("Calls that people decided are told apart by it."),
  decimals: z.int().optional(),
  count: z.int(),
  agents: z.array(text).describe(`The first ${MAX_NAMED_AGENTS}.`),
  shared_roles: z.array(text).describe("The roles that all of its agents had."),
  least_amount: text.nullable().describe("Null when no call gave an amount."),
  most_amount: text.nullable(),
  without_amount: z.int().describe("How many calls gave no amount, which counts as larger than any."),
});

export type CallPattern = z.infer<typeof callPatternSchema>;

export interface SeenCall
  extends Pick<
    CallPattern,
    "fate" | "upstream" | "operation" | "type" | "match" | "rule" | "currency" | "decimals"
  > {
  agent: Agent;
  amount: string | null;
}

/** A `match` for a path, in which whatever looks like an id, or could not be written as it is, is a parameter. */
export function patternFor(method: string, path: string): string {
  let parameters = 0;
  const segments = path.split("/").map((segment) => {
    if (/^(v\d{1,2}|[A-Za-z][A-Za-z_.-]{0,39})?$/.test(segment)) return segment;
    return ++parameters === 1 ? "{id}" : `{id${parameters}}`;
  });
  return `${method} ${segments.join("/") || "/"}`;
}

export class PatternTally {
  readonly #patterns = new Map<string, CallPattern>();
  /** Calls that came after the tally was full. */
  dropped = 0;

  add({ agent, amount, currency, decimals, ...rest }: SeenCall): void {
    const kind = rest.rule === null ? rest : { ...rest, currency, decimals };
    const key = JSON.stringify([kind.fate, kind.operation, kind.match, kind.rule, kind.rule && currency]);
    const known = this.#patterns.get(key);
    if (!known && this.#patterns.size === MAX_PATTERNS) {
      this.dropped++;
      return;
    }
    const pattern = known ?? {
      ...kind,
      count: 0,
      agents: [],
      shared_roles: agent.roles,
      least_amount: null,
      most_amount: null,
      without_amount: 0,
    };
    pattern.count++;
    pattern.shared_roles = pattern.shared_roles.filter((role) => agent.roles.includes(role));
    if (pattern.agents.length < MAX_NAMED_AGENTS && !pattern.agents.includes(agent.id))
      pattern.agents.push(agent.id);
    if (amount === null) pattern.without_amount++;
    else {
      if (exceeds(pattern.least_amount, amount)) pattern.least_amount = amount;
      if (pattern.most_amount === null || exceeds(amount, pattern.most_amount)) pattern.most_amount = amount;
    }
    this.#patterns.set(key, pattern);
  }

  get patterns(): CallPattern[] {
    return [...this.#patterns.values()].sort((a, b) => b.count - a.count);
  }
}
