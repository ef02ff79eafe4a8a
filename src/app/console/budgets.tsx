import { type AccountUsage, budgetUsage } from "../../kernel/budgets/usage.ts";
import type { CallerContext } from "../../kernel/context.ts";
import { formatUnits, toUnits } from "../../kernel/model/action/amount.ts";
import { type Denomination, formatMoney } from "../../kernel/model/money.ts";
import { counted } from "../../kernel/model/plural.ts";
import type { Budget } from "../../kernel/model/policy/schema/rules.ts";
import { PEOPLE } from "../../kernel/model/principal.ts";
import { formatDuration } from "../../kernel/model/time.ts";
import { denominated } from "../../kernel/model/policy/budget-currency.ts";
import type { ConsolePart } from "../feature.ts";
import { principalHref } from "./paths.ts";
import { page } from "./route.ts";
import { Badge, Card, Code, Empty, Table, Text } from "./ui/components.tsx";
import { Time } from "./ui/time.tsx";
import type { Markup } from "./ui/view.ts";

const ACCOUNTS_LISTED = 50;

export interface BudgetAccount extends AccountUsage {
  budget: Budget;
  denomination: Denomination;
  /** Of whichever limit is nearer, from 0 on. Approvers can let a call go over 1. */
  share: number;
}

/** Each budget with its accounts, the fullest first. */
export async function measuredBudgets(
  context: CallerContext,
): Promise<{ budget: Budget; accounts: BudgetAccount[] }[]> {
  return (await budgetUsage(context)).map(({ budget, accounts }) => {
    const denomination = denominated(context.snapshot.policy, budget);
    const part = (used: number | string, limit?: number | string): number =>
      limit === undefined ? 0 : Number(limit) === 0 ? 1 : Number(used) / Number(limit);
    const measured = accounts.map((account) => {
      const share = Math.max(part(account.calls, budget.calls), part(account.amount, budget.amount));
      return { ...account, budget, denomination, share };
    });
    return { budget, accounts: measured.sort((a, b) => b.share - a.share) };
  });
}

function describeUse(
  calls: number | undefined,
  amount: string | undefined,
  denomination: Denomination,
): string {
  return [
    amount === undefined ? [] : formatMoney(amount, denomination),
    calls === undefined ? [] : counted(calls, "call"),
  ]
    .flat()
    .join(" and ");
}

export function describeLeft({ budget, calls, amount, denomination }: BudgetAccount): string {
  const units = budget.amount === undefined ? null : toUnits(budget.amount) - toUnits(amount);
  return describeUse(
    budget.calls === undefined ? undefined : Math.max(0, budget.calls - calls),
    units === null ? undefined : formatUnits(units > 0n ? units : 0n),
    denomination,
  );
}

export function AccountHolder({ account: { agent, key, budget } }: { account: BudgetAccount }): Markup {
  return (
    <>
      {agent === null ? "All agents" : <a href={principalHref(agent)}>{agent}</a>}
      {key && (
        <p class="muted small">
          <Text>{budget.by === "target" ? `target ${key.slice(0, 19)}…` : key}</Text>
        </p>
      )}
    </>
  );
}

export function Fullness({ share }: { share: number }): Markup {
  return (
    <span class="fullness">
      <meter value={share} low={0.8} high={0.99} optimum={0} aria-label="Share used" />
      {Math.floor(share * 100)}%
    </span>
  );
}

function BudgetCard({
  context,
  budget,
  accounts,
}: {
  context: CallerContext;
  budget: Budget;
  accounts: BudgetAccount[];
}): Markup {
  const { id, calls, amount, per, by, shared, when, operations, on_exceed } = budget;
  const denomination = denominated(context.snapshot.policy, budget);
  const holder =
    by === "agent"
      ? shared
        ? "all agents together"
        : "each agent"
      : `each ${by}${shared || by === "session" ? "" : " of each agent"}`;
  return (
    <Card
      title={id}
      tools={<Badge>{on_exceed === "BLOCK" ? "Then blocks" : "Then asks for approval"}</Badge>}
    >
      <p>
        <strong>{describeUse(calls, amount, denomination)}</strong> per {formatDuration(per)} for {holder}, on{" "}
        <Code>{operations.join(", ")}</Code>
        {when && (
          <>
            {" "}
            when <Code>{when}</Code>
          </>
        )}
      </p>
      {amount !== undefined && !denomination.currency && (
        <p class="muted small">
          It is not held to one currency, so its amounts are in the upstream's own units.
        </p>
      )}
      {accounts.length > ACCOUNTS_LISTED && (
        <p class="muted small">The fullest {ACCOUNTS_LISTED} accounts.</p>
      )}
      <Table
        rows={accounts.slice(0, ACCOUNTS_LISTED)}
        empty="Nothing is used."
        columns={{
          Account: (account) => <AccountHolder account={account} />,
          Used: (used) =>
            describeUse(
              calls === undefined ? undefined : used.calls,
              amount === undefined ? undefined : used.amount,
              denomination,
            ),
          Left: describeLeft,
          Share: ({ share }) => <Fullness share={share} />,
          "Some frees": ({ freesAt }) => <Time at={freesAt} now={context.clock.now()} />,
        }}
      />
    </Card>
  );
}

const nav = { section: "budgets", label: "Budgets", order: 35, icon: "M3 15a7.5 7.5 0 1114 0M10 13l3-4.5" };

const budgetsPage = page({ path: "/budgets", access: PEOPLE, nav }, async ({ context }) => {
  const budgets = await measuredBudgets(context);
  return {
    title: "Budgets",
    section: "budgets",
    lead: "What is used and what is left, over each budget's rolling window.",
    body: [
      ...budgets.map((one) => <BudgetCard context={context} {...one} />),
      budgets.length === 0 && (
        <Card>
          <Empty>The policy has no budgets.</Empty>
        </Card>
      ),
    ],
  };
});

const styles = `
.fullness { display: flex; align-items: center; gap: 0.5rem; font-variant-numeric: tabular-nums; white-space: nowrap; }
.fullness meter { width: 6rem; }
`;

export const budgetsConsole: ConsolePart = { routes: [budgetsPage], styles };
