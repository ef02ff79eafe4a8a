import { type Denomination, formatMoney } from "../../kernel/model/money.ts";
import { counted } from "../../kernel/model/plural.ts";
import type { Budget } from "../../kernel/model/policy/schema/rules.ts";
import { PEOPLE } from "../../kernel/model/principal.ts";
import { formatDuration } from "../../kernel/model/time.ts";
import { type BudgetAccount, type BudgetQuantity, type MeasuredBudget, measuredBudgets } from "../budgets.ts";
import type { ConsolePart } from "../feature.ts";
import { principalHref } from "./paths.ts";
import { page } from "./route.ts";
import { Badge, Card, Code, Empty, Table, Text } from "./ui/components.tsx";
import { Time } from "./ui/time.tsx";
import type { Markup } from "./ui/view.ts";

const ACCOUNTS_LISTED = 50;

export function describeQuantity({ calls, amount }: BudgetQuantity, denomination: Denomination): string {
  return [
    amount === null ? [] : formatMoney(amount, denomination),
    calls === null ? [] : counted(calls, "call"),
  ]
    .flat()
    .join(" and ");
}

export function AccountHolder({
  budget,
  account: { agent, key },
}: {
  budget: Budget;
  account: BudgetAccount;
}): Markup {
  // A person's connected agents have one account.
  const person = agent?.match(/^person:(.+)/)?.[1];
  return (
    <>
      {agent === null ? (
        "All agents"
      ) : (
        <a href={principalHref(person ?? agent)}>{person ? `The hosts of ${person}` : agent}</a>
      )}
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

function BudgetCard({ budget, denomination, accounts, now }: MeasuredBudget & { now: number }): Markup {
  const { id, calls = null, amount = null, per, by, shared, when, operations, on_exceed } = budget;
  const describe = (quantity: BudgetQuantity): string => describeQuantity(quantity, denomination);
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
        <strong>{describe({ calls, amount })}</strong> per {formatDuration(per)} for {holder}, on{" "}
        <Code>{operations.join(", ")}</Code>
        {when && (
          <>
            {" "}
            when <Code>{when}</Code>
          </>
        )}
      </p>
      {amount !== null && !denomination.currency && (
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
        name="budget"
        columns={{
          Account: (account) => <AccountHolder budget={budget} account={account} />,
          Used: (used) =>
            describe({
              calls: calls === null ? null : used.calls,
              amount: amount === null ? null : used.amount,
            }),
          Left: ({ left }) => describe(left),
          Share: ({ share }) => <Fullness share={share} />,
          "Oldest use lapses": ({ freesAt }) => <Time at={freesAt} now={now} />,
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
      ...budgets.map((one) => <BudgetCard {...one} now={context.clock.now()} />),
      budgets.length === 0 && (
        <Card>
          <Empty>The policy has no budgets.</Empty>
        </Card>
      ),
    ],
  };
});

const styles = `
.budget table { table-layout: fixed; }
.fullness { display: flex; align-items: center; gap: 0.5rem; font-variant-numeric: tabular-nums; white-space: nowrap; }
.fullness meter { width: 6rem; min-width: 0; }
`;

export const budgetsConsole: ConsolePart = { routes: [budgetsPage], styles };
