import type { Feature } from "../../kernel/feature.ts";
import { slackKeys } from "./policy-keys.ts";
import { slackEndpoints, slackRoutes } from "./routes.ts";
import { slackShard } from "./shard/index.ts";

/** Approving and denying in Slack. */
export const slackFeature: Feature = {
  policyKeys: slackKeys,
  shard: slackShard,
  routes: slackEndpoints,
  publicRoutes: slackRoutes,
};
