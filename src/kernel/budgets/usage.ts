import { ask, type CallerContext } from "../context.ts";
import { firstName } from "../control/former-names.ts";
import { formatUnits } from "../model/action/amount.ts";
import { hashBytes } from "../model/hash.ts";
import { selectsAgent } from "../model/policy/policy.ts";
import type { Budget } from "../model/policy/schema/rules.ts";
import { sharedHolder } from "../model/principal.ts";
import { maySeeAgent, seesAll } from "../visibility.ts";
import type { AccountName } from "./charges.ts";
import { askBudget } from "./reserve.ts";

/** From each shard and each shared budget. */
const MAX_ACCOUNTS = 500;

/** One account of a budget. */
export interface AccountUsage {
  /** Null for a shared budget. */
  agent: string | null;
  /** The operation, the session's id or the target's hash, for a budget that is kept by one. */
  key: string | null;
  calls: number;
  amount: string;
  /** When its oldest spend lapses. */
  freesAt: number;
}

/** Each budget with the accounts that have spent something. An agent sees its own, and the shared ones that count it. */
export async function budgetUsage(
  context: CallerContext,
  ofAgent?: string,
): Promise<{ budget: Budget; accounts: AccountUsage[] }[]> {
  const { snapshot, caller } = context;
  const agent = caller.kind === "agent" ? caller : snapshot.principals.get(ofAgent ?? "");
  const budgets = snapshot.policy.settings.budgets.filter((budget) => !agent || selectsAgent(budget, agent));
  const shards = agent ? [agent.shard] : snapshot.shards;
  const totals = await Promise.all([
    ...shards.map((shard) =>
      ask(context, shard, "budgetAccounts", { agent: sharedHolder(agent) ?? agent?.id, limit: MAX_ACCOUNTS }),
    ),
    ...budgets
      .filter(({ shared }) => shared)
      .map(({ id }) => askBudget(context, id, "accounts", { limit: MAX_ACCOUNTS })),
  ]);
  const operations = new Map(
    snapshot.policy.operations.map(({ name }) => [hashBytes(firstName(snapshot, "operations", name)), name]),
  );
  const accounts = totals.flat().map(({ account, calls, units, nextAt }) => {
    const [id, owner, part]: AccountName = JSON.parse(account);
    return {
      id,
      agent: owner,
      key: operations.get(part ?? "") ?? part,
      calls,
      amount: formatUnits(BigInt(units)),
      freesAt: nextAt,
    };
  });
  // A shared account that is kept by target or session tells of one agent's calls.
  const isSeen = ({ by }: Budget, holder: string | null): boolean =>
    holder === null
      ? seesAll(snapshot, caller) || by === "agent" || by === "operation"
      : holder === `person:${caller.id}` || maySeeAgent(snapshot, caller, holder);
  return budgets.map((budget) => ({
    budget,
    accounts: accounts
      .filter(
        ({ id, agent, key }) =>
          id === firstName(snapshot, "budgets", budget.id) &&
          budget.shared === (agent === null) &&
          isSeen(budget, agent) &&
          !(budget.by === "session" && context.session && key !== context.session.id),
      )
      .map(({ id, ...usage }) => usage),
  }));
}
