import * as z from "zod";
import { counted } from "../../../kernel/model/plural.ts";

const MAX_EXAMPLES = 3;

/** Why a recorded call was not judged again. */
export const UNJUDGED = {
  never_read: "refused before it was read as an action, so its body was not kept",
  not_kept: "its action was too large to keep, or has been erased",
  no_facts: "a policy reads a fact that was not looked up for it, or a part of one that was not kept",
  no_context: "a policy reads session context or memory that was not kept with it",
  retyped: "a field was kept as the type it was declared to be, and a policy now reads it as another",
  not_reproduced: "what was kept does not give the recorded decision under the policy that made it",
};
export type Unjudged = keyof typeof UNJUDGED;

const text = z.string();

const outcomeSchema = z.object({
  decision: z.enum(["ALLOW", "REQUIRE_APPROVAL", "BLOCK"]),
  detail: text.nullable().describe("Who must approve, or what observe mode lets through."),
  rules: z.array(text).describe("The rules that decide it."),
});

const exampleSchema = z.object({
  receipt_id: text,
  requested_at: text,
  agent: text,
  operation: text,
  target: text.nullable(),
  amount: text.nullable(),
  money: text.nullable().describe("The amount as people read it, where its currency is known."),
  reason: text.describe("The candidate's."),
});

export const replayReportSchema = z.object({
  judged: z.int(),
  changed: z.int(),
  unjudged: z.int(),
  unjudged_because: z.record(text, z.int()),
  under_changed_budgets: z.int().describe("Calls under a budget that differs. Budgets are not replayed."),
  changes: z.array(
    z.object({ from: outcomeSchema, to: outcomeSchema, count: z.int(), examples: z.array(exampleSchema) }),
  ),
  shadow: z
    .array(z.object({ rule: text, decision: text, count: z.int() }))
    .describe("How often the candidate's shadow rules match."),
});

export type ReplayReport = z.infer<typeof replayReportSchema>;
export type ReplayOutcome = z.infer<typeof outcomeSchema>;
export type Example = z.infer<typeof exampleSchema>;
type Change = ReplayReport["changes"][number];
type ShadowCount = ReplayReport["shadow"][number];

/** Adds up calls, or the reports of pages. It grows with the policy's rules, and not with the ledger. */
export class ReplayTally {
  judged = 0;
  underChangedBudgets = 0;
  readonly #unjudged = new Map<string, number>();
  readonly #changes = new Map<string, Change>();
  readonly #shadow = new Map<string, ShadowCount>();

  addUnjudged(why: string, count = 1): void {
    this.#unjudged.set(why, (this.#unjudged.get(why) ?? 0) + count);
  }

  addChange({ from, to, count, examples }: Change): void {
    const key = JSON.stringify([from, to]);
    const change = this.#changes.get(key) ?? { from, to, count: 0, examples: [] };
    change.count += count;
    change.examples.push(...examples.slice(0, MAX_EXAMPLES - change.examples.length));
    this.#changes.set(key, change);
  }

  addShadow({ rule, decision, count }: ShadowCount): void {
    const key = `${rule} ${decision}`;
    this.#shadow.set(key, { rule, decision, count: count + (this.#shadow.get(key)?.count ?? 0) });
  }

  addReport(report: ReplayReport): void {
    this.judged += report.judged;
    this.underChangedBudgets += report.under_changed_budgets;
    for (const [why, count] of Object.entries(report.unjudged_because)) this.addUnjudged(why, count);
    for (const change of report.changes) this.addChange(change);
    for (const shadow of report.shadow) this.addShadow(shadow);
  }

  get report(): ReplayReport {
    const changes = [...this.#changes.values()].sort((a, b) => b.count - a.count);
    return {
      judged: this.judged,
      changed: changes.reduce((sum, { count }) => sum + count, 0),
      unjudged: [...this.#unjudged.values()].reduce((sum, count) => sum + count, 0),
      unjudged_because: Object.fromEntries(this.#unjudged),
      under_changed_budgets: this.underChangedBudgets,
      changes,
      shadow: [...this.#shadow.values()],
    };
  }
}

export function describeReplayed({ decision, detail, rules }: ReplayOutcome): string {
  return `${decision}${detail ? ` (${detail})` : ""}, by ${rules.join(" and ") || "no rule"}`;
}

export function headline({ judged, changed, unjudged }: ReplayReport): string {
  return `${counted(judged, "call")} judged again: ${changed.toLocaleString("en-US")} would change. ${counted(unjudged, "call")} could not be judged.`;
}

/** What a reader must know beside the changes. */
export function remarks({ unjudged_because, under_changed_budgets, shadow }: ReplayReport): string[] {
  const budgets = `Budgets are not replayed, and the candidate changes those of ${counted(under_changed_budgets, "call")}.`;
  return [
    ...shadow.map(
      ({ rule, decision, count }) =>
        `Shadow rule "${rule}" would decide ${decision} on ${counted(count, "call")}.`,
    ),
    ...(under_changed_budgets > 0 ? [budgets] : []),
    ...Object.entries(UNJUDGED).flatMap(([code, why]) => {
      const count = unjudged_because[code];
      return count ? [`Not judged, ${counted(count, "call")}: ${why}.`] : [];
    }),
  ];
}
