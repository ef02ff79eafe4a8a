import type { Feature } from "../../kernel/feature.ts";
import { evidenceMembers } from "./action-members.ts";
import { reviewKeys } from "./policy-keys.ts";
import { reviewEndpoints } from "./routes/reviews.ts";
import { reviewShard } from "./shard/index.ts";

/** Review packets, automated reviewers and monitors. */
export const reviewFeature: Feature = {
  policyKeys: reviewKeys,
  shard: reviewShard,
  routes: reviewEndpoints,
  actionMembers: evidenceMembers,
  console: async () => (await import("./pages/index.ts")).reviewConsole,
};
