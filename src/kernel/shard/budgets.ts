import { type Charged, plannedCharges } from "../budgets/charges.ts";
import { formatUnits, toUnits } from "../model/action/amount.ts";
import { hashBytes } from "../model/hash.ts";
import type { BudgetMark } from "../model/ledger/notes.ts";
import { type DenominatedBudget, denominated } from "../model/policy/budget-currency.ts";
import type { Budget } from "../model/policy/schema/rules.ts";
import { MINUTE } from "../model/time.ts";
import { metaValue } from "../runtime/meta.ts";
import type { Schema, Sql } from "../runtime/sql.ts";
import type { LeasedShard, ShardScope } from "./scope.ts";

/** Release 0.1.0 kept a target or an operation in its account's name as it was. */
function hashAccounts(sql: Sql): void {
  for (const { account } of sql.all<{ account: string }>("SELECT account FROM budget_totals")) {
    const [budget, agent, part]: (string | null)[] = JSON.parse(account);
    if (typeof part !== "string") continue;
    const hashed = JSON.stringify([budget, agent, hashBytes(part)]);
    for (const table of ["budget_totals", "budget_spends"])
      sql.run(`UPDATE ${table} SET account = ? WHERE account = ?`, hashed, account);
  }
}

// A running total for each account keeps a check from summing the whole window.
export const budgetsSchema: Schema = {
  name: "budgets",
  steps: [
    "CREATE TABLE budget_totals (account TEXT PRIMARY KEY, calls INTEGER NOT NULL, units TEXT NOT NULL) WITHOUT ROWID",
    `CREATE TABLE budget_spends (
      account TEXT NOT NULL, ends_at INTEGER NOT NULL, attempt TEXT NOT NULL, calls INTEGER NOT NULL, units TEXT NOT NULL,
      PRIMARY KEY (account, ends_at, attempt)) WITHOUT ROWID`,
    hashAccounts,
  ],
};

interface Usage {
  calls: number;
  units: bigint;
}

/** What one call would take from one budget's account. */
export interface Charge extends Usage {
  budget: Budget;
  account: string;
  exceeded: boolean;
  /** What the account had used when the charge was weighed. */
  before?: Usage;
}

/** Names a spend, so that it can be given back. */
export type SpendKey = [account: string, endsAt: number];

type Row = { calls: number; units: string };

function totalOf(sql: Sql, account: string): Usage {
  const [row] = sql.all<Row>("SELECT calls, units FROM budget_totals WHERE account = ?", account);
  return { calls: row?.calls ?? 0, units: BigInt(row?.units ?? 0) };
}

function adjustTotal(sql: Sql, account: string, by: Usage): void {
  const total = totalOf(sql, account);
  const calls = total.calls + by.calls;
  if (calls === 0) sql.run("DELETE FROM budget_totals WHERE account = ?", account);
  else
    sql.run(
      "INSERT OR REPLACE INTO budget_totals VALUES (?, ?, ?)",
      account,
      calls,
      String(total.units + by.units),
    );
}

function removeSpends(sql: Sql, account: string, condition: string, ...values: (string | number)[]): void {
  const rows = sql.all<Row>(
    `DELETE FROM budget_spends WHERE account = ? AND ${condition} RETURNING calls, units`,
    account,
    ...values,
  );
  if (rows.length === 0) return;
  adjustTotal(sql, account, {
    calls: -rows.reduce((sum, { calls }) => sum + calls, 0),
    units: -rows.reduce((sum, { units }) => sum + BigInt(units), 0n),
  });
}

/** Marks the charges that would take their accounts over the limit. */
export function weighCharges(sql: Sql, now: number, charges: Charge[]): Charge[] {
  return charges.map((charge) => {
    removeSpends(sql, charge.account, "ends_at <= ?", now);
    const { calls, amount } = charge.budget;
    const total = totalOf(sql, charge.account);
    const isOver =
      (calls !== undefined && total.calls + charge.calls > calls) ||
      (amount !== undefined && total.units + charge.units > toUnits(amount));
    return { ...charge, exceeded: charge.exceeded || isOver, before: total };
  });
}

function reaches({ calls, amount }: Budget, used: Usage, percent: number): boolean {
  return (
    (calls !== undefined && used.calls * 100 >= calls * percent) ||
    (amount !== undefined && used.units * 100n >= toUnits(amount) * BigInt(percent))
  );
}

/** Of charges that have been weighed. */
export function marksOf(charges: Charge[]): BudgetMark[] {
  return charges.flatMap(({ budget, account, before, exceeded, calls, units }) => {
    if (!before) return [];
    const used = exceeded ? before : { calls: before.calls + calls, units: before.units + units };
    const crosses = (percent: number): boolean =>
      reaches(budget, used, percent) && !reaches(budget, before, percent);
    const level = exceeded ? "over" : crosses(100) ? "spent" : crosses(80) ? "low" : null;
    return level ? { id: budget.id, account, level, calls: used.calls, amount: formatUnits(used.units) } : [];
  });
}

/** Works out the shard's own charges for running a call `count` times, and spends nothing. */
export function chargesFor({ sql, snapshot, now }: LeasedShard, call: Charged, count: number): Charge[] {
  return weighCharges(
    sql,
    now,
    plannedCharges(snapshot, call, count).filter(({ budget }) => !budget.shared),
  );
}

/** `shared` are the ids of the shared budgets that the call goes over. */
export function exceededBudgets(
  { snapshot }: LeasedShard,
  charges: Charge[],
  shared: string[] = [],
): DenominatedBudget[] {
  const own = charges.filter(({ exceeded }) => exceeded).map(({ budget }) => budget);
  return [
    ...new Set([
      ...own,
      ...(shared.length > 0 ? snapshot.policy.settings.budgets.filter(({ id }) => shared.includes(id)) : []),
    ]),
  ].map((budget) => denominated(snapshot.policy, budget));
}

export interface AccountTotal extends Row {
  account: string;
  /** When its oldest spend lapses. */
  nextAt: number;
}

/** What has been spent within its window, for the accounts with the most calls. */
export function accountTotals(
  sql: Sql,
  now: number,
  { agent, limit }: { agent?: string; limit: number },
): AccountTotal[] {
  const query =
    "SELECT account FROM budget_totals WHERE ?1 IS NULL OR account ->> '$[1]' = ?1 ORDER BY calls DESC LIMIT ?2";
  return sql.all<{ account: string }>(query, agent ?? null, limit).flatMap(({ account }) => {
    removeSpends(sql, account, "ends_at <= ?", now);
    return sql.all<AccountTotal>(
      "SELECT *, (SELECT min(ends_at) FROM budget_spends WHERE account = ?1) AS nextAt FROM budget_totals WHERE account = ?1",
      account,
    );
  });
}

export function spendBudgets(
  { sql, now }: Pick<LeasedShard, "sql" | "now">,
  attempt: string,
  charges: Charge[],
): SpendKey[] {
  return charges.map((charge) => {
    const endsAt = now + charge.budget.per;
    sql.run(
      "INSERT INTO budget_spends VALUES (?, ?, ?, ?, ?)",
      charge.account,
      endsAt,
      attempt,
      charge.calls,
      String(charge.units),
    );
    adjustTotal(sql, charge.account, charge);
    return [charge.account, endsAt];
  });
}

/** A request that was sent stays counted as a call, whatever its answer. */
export function returnBudgets(sql: Sql, attempt: string, spends: SpendKey[], wasSent: boolean): void {
  const where = "ends_at = ? AND attempt = ?";
  for (const [account, endsAt] of spends) {
    const [spent] = wasSent
      ? sql.all<Row>(
          `SELECT calls, units FROM budget_spends WHERE account = ? AND ${where}`,
          account,
          endsAt,
          attempt,
        )
      : [];
    if (!wasSent) removeSpends(sql, account, where, endsAt, attempt);
    if (!spent || spent.units === "0") continue;
    sql.run(`UPDATE budget_spends SET units = '0' WHERE account = ? AND ${where}`, account, endsAt, attempt);
    adjustTotal(sql, account, { calls: 0, units: -BigInt(spent.units) });
  }
}

const PRUNE_EVERY = 60 * MINUTE;
const PRUNED_AT = metaValue("budgets_pruned_at", 0);

/** Clears the accounts that no call comes back to, such as those of past targets. */
export function pruneBudgets(shard: Pick<ShardScope, "sql" | "clock" | "commit">): Promise<null> {
  const { sql, clock } = shard;
  return shard.commit(() => {
    const now = clock.now();
    if (now - PRUNED_AT.get(sql) < PRUNE_EVERY) return null;
    for (const { account } of sql.all<{ account: string }>("SELECT account FROM budget_totals"))
      removeSpends(sql, account, "ends_at <= ?", now);
    PRUNED_AT.set(sql, now);
    return null;
  });
}
