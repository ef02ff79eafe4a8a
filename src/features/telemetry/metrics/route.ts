import { type Endpoint, endpoint } from "../../../app/api/endpoint.ts";
import { budgetUsage } from "../../../kernel/budgets/usage.ts";
import { ask, type CallerContext } from "../../../kernel/context.ts";
import { OVERSEERS } from "../../../kernel/model/principal.ts";
import { SECOND } from "../../../kernel/model/time.ts";
import { within } from "../../../kernel/runtime/clock.ts";
import { logFault } from "../../../kernel/runtime/log.ts";
import { askControl, StaleEpoch } from "../../../kernel/runtime/stubs.ts";
import { EXPOSITION_TYPE, exposition, type Metric } from "./exposition.ts";
import { budgetMetrics, callMetrics, gauge, settingMetrics, storageMetrics } from "./families.ts";
import type { LedgerReading, ShardReading } from "./readings.ts";

/** Prometheus gives a scrape 10 s by default. */
const ANSWER_WITHIN = 8 * SECOND;

function ifAnswered<Reading>(
  { clock }: CallerContext,
  reading: Promise<Reading>,
): Promise<Reading | undefined> {
  return within(clock, ANSWER_WITHIN, reading).catch((error) => {
    if (error instanceof StaleEpoch) throw error;
    logFault("metrics", error);
    return undefined;
  });
}

async function scrape(context: CallerContext): Promise<Metric[]> {
  const { snapshot, stubs } = context;
  const upstreams = [...snapshot.policy.upstreams.keys()];
  const readShard = async (shard: number): Promise<ShardReading> => {
    // A reply is a moment ahead of its receipt.
    await ask(context, shard, "awaitSettled", null);
    return ask(context, shard, "readMetrics", upstreams);
  };
  const [control, usage, shards] = await Promise.all([
    ifAnswered(context, askControl(stubs, "readMetrics", null)),
    snapshot.policy.settings.budgets.length > 0 ? ifAnswered(context, budgetUsage(context)) : [],
    Promise.all(snapshot.shards.map((shard) => ifAnswered(context, readShard(shard)))),
  ]);
  const ledgers: [string, LedgerReading | undefined][] = [
    ["control", control],
    ...shards.map((reading, index): [string, LedgerReading | undefined] => [
      String(snapshot.shards[index]),
      reading,
    ]),
  ];
  const answered = shards.filter((reading) => reading !== undefined);
  return [
    gauge(
      "shard_up",
      "Whether a shard answered this scrape.",
      ledgers.map(([shard, reading]) => ({ labels: { shard }, value: reading ? 1 : 0 })),
    ),
    // A sum without one shard would read as a counter that was reset.
    ...(answered.length === shards.length ? callMetrics(answered, upstreams) : []),
    ...(usage ? budgetMetrics(usage) : []),
    ...settingMetrics(snapshot),
    ...storageMetrics(ledgers.flatMap(([shard, reading]) => (reading ? [[shard, reading]] : []))),
  ];
}

export const metricsEndpoint: Endpoint = endpoint(
  {
    method: "get",
    path: "/metrics",
    name: "metrics.read",
    summary: "Metrics in Prometheus's text format",
    access: OVERSEERS,
    replyType: "text/plain",
  },
  async ({ context }) =>
    new Response(exposition(await scrape(context)), {
      headers: { "Content-Type": EXPOSITION_TYPE, "Cache-Control": "no-store" },
    }),
);
