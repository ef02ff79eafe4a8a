import type { Feature } from "../../kernel/feature.ts";
import { activityControl } from "./control.ts";
import { activityKeys } from "./policy-keys.ts";
import { activityEndpoints } from "./routes.ts";
import { indexBacklog } from "./search-index/indexing.ts";
import { activityShard } from "./shard/index.ts";

/** Search over receipts, findings on unknown outcomes, and tripwires. */
export const activityFeature: Feature = {
  policyKeys: activityKeys,
  shard: activityShard,
  control: activityControl,
  backlog: indexBacklog,
  routes: activityEndpoints,
  console: async () => (await import("./pages/index.tsx")).activityConsole,
};
