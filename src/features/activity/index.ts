import type { Feature } from "../../kernel/feature.ts";
import { activityControl } from "./control.ts";
import { activityKeys } from "./policy-keys.ts";
import { activityEndpoints } from "./routes.ts";
import { indexBacklog } from "./search-index/indexing.ts";
import { noteKeyUse } from "./search-index/key-uses.ts";
import { activityShard } from "./shard/index.ts";

/** Search over receipts, findings on unknown outcomes, and tripwires. */
export const activityFeature: Feature = {
  policyKeys: activityKeys,
  shard: activityShard,
  control: activityControl,
  backlog: indexBacklog,
  routes: activityEndpoints,
  onApiRequest: noteKeyUse,
  console: async () => (await import("./pages/index.tsx")).activityConsole,
};
