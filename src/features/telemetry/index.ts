import type { Feature } from "../../kernel/feature.ts";
import { settingsOf } from "../../kernel/model/policy/keys.ts";
import { controlMetrics, shardMetrics } from "./metrics/readings.ts";
import { metricsEndpoint } from "./metrics/route.ts";
import { exportBacklog, exporter } from "./otlp/exporter.ts";
import { telemetryKeys } from "./policy-keys.ts";

/** OTLP spans and logs, and Prometheus metrics, all made from the ledgers. */
export const telemetryFeature: Feature = {
  policyKeys: telemetryKeys,
  tracesCalls: (policy) => settingsOf(policy, telemetryKeys).telemetry !== undefined,
  shard: () => ({ operations: shardMetrics, follower: exporter() }),
  control: () => ({ operations: controlMetrics, follower: exporter() }),
  backlog: exportBacklog,
  routes: [metricsEndpoint],
};
