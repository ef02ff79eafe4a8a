import * as z from "zod";
import { AGENTS_AND_PEOPLE } from "../../../kernel/model/principal.ts";
import { refuse } from "../../../kernel/model/refusal.ts";
import { quoted } from "../../../kernel/model/text.ts";
import { formatDuration, timestamp } from "../../../kernel/model/time.ts";
import { maySeeAgent } from "../../../kernel/visibility.ts";
import { type BudgetAccount, measuredBudgets } from "../../budgets.ts";
import { type Endpoint, endpoint } from "../endpoint.ts";
import { pageSchema } from "../schemas.ts";

const text = z.string();

const accountSchema = z.object({
  agent: text
    .nullable()
    .describe("Null for a shared budget, and person:ID for all of a person's connected agents."),
  key: text.nullable().describe("The operation, the session's id or the target's hash, as `by` says."),
  used_calls: z.int(),
  used_amount: text,
  left_calls: z.int().nullable(),
  left_amount: text.nullable(),
  frees_at: text.describe("When its oldest spend lapses."),
});

const budgetRecordSchema = z.object({
  id: text,
  operations: z.array(text),
  when: text.nullable(),
  by: text,
  shared: z.boolean(),
  per: text,
  on_exceed: text,
  calls: z.int().nullable(),
  amount: text.nullable(),
  currency: text
    .nullable()
    .describe("Set when the policy lets it count only this one. Amounts are in its minor units."),
  decimals: z.int().optional().describe("Set where the service's minor unit is not ISO's."),
  accounts: z
    .array(accountSchema)
    .describe("Those that have spent something: the busiest 500 of each shard, the fullest first."),
});

export type BudgetRecord = z.infer<typeof budgetRecordSchema>;

function accountRecord(usage: BudgetAccount): z.infer<typeof accountSchema> {
  return {
    agent: usage.agent,
    key: usage.key,
    used_calls: usage.calls,
    used_amount: usage.amount,
    left_calls: usage.left.calls,
    left_amount: usage.left.amount,
    frees_at: timestamp(usage.freesAt),
  };
}

const list = endpoint(
  {
    method: "get",
    path: "/budgets",
    name: "budget.list",
    summary: "What is used and left of each budget. An agent sees those that count it",
    access: AGENTS_AND_PEOPLE,
    query: z.strictObject({ agent: text.max(128).optional() }),
    reply: pageSchema(budgetRecordSchema),
  },
  async ({ context, query: { agent } }) => {
    const { caller, snapshot } = context;
    const isHidden =
      caller.kind === "agent"
        ? agent !== caller.id
        : agent !== undefined && !maySeeAgent(snapshot, caller, agent);
    if (agent !== undefined && (isHidden || snapshot.principals.get(agent)?.kind !== "agent"))
      return refuse("not_found", `There is no agent ${quoted(agent)}.`);
    const items = (await measuredBudgets(context, agent)).map(
      ({ budget, denomination, accounts }): BudgetRecord => {
        const { id, operations, when = null, by, shared, on_exceed, calls = null, amount = null } = budget;
        const { currency = null, decimals } = denomination;
        return {
          id,
          operations,
          when,
          by,
          shared,
          per: formatDuration(budget.per),
          on_exceed,
          calls,
          amount,
          currency,
          decimals,
          accounts: accounts.map(accountRecord),
        };
      },
    );
    return { items, next: null };
  },
);

export const budgetEndpoints: Endpoint[] = [list];
