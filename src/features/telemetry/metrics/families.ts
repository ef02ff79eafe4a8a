import { shareOfBudget } from "../../../app/budgets.ts";
import type { AccountUsage } from "../../../kernel/budgets/usage.ts";
import { ACTIVE_KILLS, type ControlSnapshot, POLICY } from "../../../kernel/control/snapshot.ts";
import type { Budget } from "../../../kernel/model/policy/schema/rules.ts";
import { SECOND } from "../../../kernel/model/time.ts";
import type { Metric, MetricSample } from "./exposition.ts";
import type { LedgerReading, ShardReading } from "./readings.ts";
import { BOUNDS, sumOf, type Tally } from "./tally.ts";

/** Prometheus sees no increase in a series' first value, so those that alerts go by start at 0. */
const USUAL_CALLS = [
  "ALLOW succeeded",
  "ALLOW failed",
  "ALLOW unknown",
  "REQUIRE_APPROVAL approval_pending",
  "BLOCK policy_blocked",
];

export function gauge(name: string, help: string, samples: MetricSample[] | number): Metric {
  return { name, type: "gauge", help, samples: typeof samples === "number" ? [{ value: samples }] : samples };
}

function countsOf(tally: Tally, kind: string): { parts: string[]; value: number }[] {
  return Object.entries(tally)
    .filter(([key]) => key.startsWith(`${kind} `))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, value]) => ({ parts: key.split(" ").slice(1), value }));
}

function histogram(tally: Tally, kind: "gate" | "upstream", help: string): Metric {
  const upstreams = new Set(countsOf(tally, kind).map(({ parts: [upstream = ""] }) => upstream));
  const samples = [...upstreams].flatMap((upstream): MetricSample[] => {
    const of = (part: string | number): number => tally[`${kind} ${upstream} ${part}`] ?? 0;
    let count = 0;
    const buckets = [...BOUNDS, "more"].map((bound) => {
      count += of(bound);
      return {
        suffix: "_bucket",
        labels: { upstream, le: typeof bound === "number" ? bound / SECOND : "+Inf" },
        value: count,
      };
    });
    return [
      ...buckets,
      { suffix: "_sum", labels: { upstream }, value: of("sum") / SECOND },
      { suffix: "_count", labels: { upstream }, value: count },
    ];
  });
  return { name: `${kind}_duration_seconds`, type: "histogram", help, samples };
}

/** Of all shards together. */
export function callMetrics(shards: ShardReading[], upstreams: string[]): Metric[] {
  const zeros = upstreams.flatMap((upstream) => USUAL_CALLS.map((call) => [`calls ${upstream} ${call}`, 0]));
  const tally = sumOf([Object.fromEntries(zeros), ...shards.map((shard) => shard.tally)]);
  const total = (name: "inFlight" | "waiting" | "skipped"): number =>
    shards.reduce((sum, shard) => sum + shard[name], 0);
  const calls = countsOf(tally, "calls").map(
    ({ parts: [upstream = "", decision = "", outcome = ""], value }) => ({
      labels: { upstream, decision, outcome },
      value,
    }),
  );
  return [
    {
      name: "calls_total",
      type: "counter",
      help: "Calls, by the policy's decision and what became of them.",
      samples: calls,
    },
    histogram(tally, "gate", "Time from a call's arrival until it was sent or refused."),
    histogram(tally, "upstream", "Time from sending a call until the end of its reply."),
    gauge("calls_in_flight", "Calls that were admitted and have no receipt yet.", total("inFlight")),
    gauge("waiting_actions", "Actions that wait for approval.", total("waiting")),
    gauge(
      "oldest_waiting_action_age_seconds",
      "How long the oldest of them has waited.",
      Math.max(0, ...shards.map(({ waitingFor }) => waitingFor)) / SECOND,
    ),
    {
      name: "skipped_entries_total",
      type: "counter",
      help: "Ledger entries that were not counted, because scrapes were too far apart.",
      samples: [{ value: total("skipped") }],
    },
  ];
}

/** `ledgers` has those that answered, by the label of their shard. */
export function storageMetrics(ledgers: [shard: string, reading: LedgerReading | ShardReading][]): Metric[] {
  const each = (value: (reading: LedgerReading) => number): MetricSample[] =>
    ledgers.map(([shard, reading]) => ({ labels: { shard }, value: value(reading) }));
  const backlog = Object.entries(sumOf(ledgers.map(([, reading]) => reading.backlog)));
  return [
    gauge(
      "ledger_entries",
      "Entries in a ledger, with those in the archive.",
      each(({ entries }) => entries),
    ),
    gauge(
      "shard_size_bytes",
      "The size of a shard's database.",
      each(({ bytes }) => bytes),
    ),
    gauge(
      "shard_full_ratio",
      "The share of its limit that a shard's database uses. It refuses calls from 0.9.",
      ledgers.flatMap(([shard, reading]) =>
        "fullness" in reading ? { labels: { shard }, value: reading.fullness } : [],
      ),
    ),
    gauge(
      "backlog",
      "Entries or messages that wait in a queue.",
      backlog.map(([queue, value]) => ({ labels: { queue }, value })),
    ),
  ];
}

/** Accounts come and go with agents, sessions and targets, so none has a series of its own. */
export function budgetMetrics(usage: { budget: Budget; accounts: AccountUsage[] }[]): Metric[] {
  const each = (value: (shares: number[]) => number): MetricSample[] =>
    usage.map(({ budget, accounts }) => ({
      labels: { budget: budget.id },
      value: value(accounts.map((account) => shareOfBudget(budget, account))),
    }));
  return [
    gauge(
      "budget_used_ratio",
      "The share of a budget that its fullest account has used.",
      each((shares) => shares.reduce((a, b) => Math.max(a, b), 0)),
    ),
    gauge(
      "budget_spent_accounts",
      "Accounts of a budget that have nothing left.",
      each((shares) => shares.filter((share) => share >= 1).length),
    ),
  ];
}

export function settingMetrics(snapshot: ControlSnapshot): Metric[] {
  const kinds = snapshot.get(ACTIVE_KILLS).map(({ scope }) => scope.split(":")[0]);
  const kills = ["all", "agent", "upstream", "operation"].map((scope) => ({
    labels: { scope },
    value: kinds.filter((kind) => kind === scope).length,
  }));
  return [
    gauge("active_kills", "Kills that are on, by the kind of their scope.", kills),
    gauge("policy_version", "The version of the active policy.", snapshot.get(POLICY).version),
  ];
}
