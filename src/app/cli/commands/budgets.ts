import type { Command } from "commander";
import { formatMoney } from "../../../kernel/model/money.ts";
import { counted } from "../../../kernel/model/plural.ts";
import type { BudgetRecord } from "../../api/endpoints/budgets.ts";
import { connect, type Page } from "../client.ts";
import { type Columns, show, table } from "../output.ts";

interface Row {
  budget: BudgetRecord;
  /** Absent while nothing is spent. */
  account?: BudgetRecord["accounts"][number];
}

function measure(budget: BudgetRecord, calls: number | null, amount: string | null): string {
  return [
    budget.amount === null || amount === null ? [] : formatMoney(amount, budget),
    budget.calls === null || calls === null ? [] : counted(calls, "call"),
  ]
    .flat()
    .join(", ");
}

const COLUMNS: Columns<Row> = {
  BUDGET: ({ budget }) => budget.id,
  LIMIT: ({ budget }) => `${measure(budget, budget.calls, budget.amount)} per ${budget.per}`,
  ACCOUNT: ({ budget, account }) =>
    [budget.shared ? "all agents" : account?.agent, account?.key].filter(Boolean).join(" ") || null,
  USED: ({ budget, account }) => measure(budget, account?.used_calls ?? 0, account?.used_amount ?? "0"),
  LEFT: ({ budget, account }) =>
    measure(budget, account?.left_calls ?? budget.calls, account?.left_amount ?? budget.amount),
  "FREES FROM": ({ account }) => account?.frees_at,
};

export function addBudgetCommand(program: Command): void {
  program
    .command("budgets")
    .description("show what is used and what is left of each budget")
    .option("--agent <id>", "only those that count this agent")
    .action(async ({ agent }: { agent?: string }) => {
      const page = await connect().get<Page<BudgetRecord>>("/budgets", { agent });
      const rows = page.items.flatMap((budget): Row[] =>
        budget.accounts.length > 0 ? budget.accounts.map((account) => ({ budget, account })) : [{ budget }],
      );
      show(page, () => table(rows, COLUMNS, "There are none."));
    });
}
