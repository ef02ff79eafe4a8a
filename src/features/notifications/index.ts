import type { Feature } from "../../kernel/feature.ts";
import { notificationsControl } from "./control.ts";
import { outboxBacklog } from "./outbox.ts";
import { notificationKeys } from "./policy-keys.ts";
import { notificationEndpoints } from "./routes.ts";
import { notificationsShard } from "./shard.ts";

/** Webhooks and Slack messages. */
export const notificationsFeature: Feature = {
  policyKeys: notificationKeys,
  shard: notificationsShard,
  control: notificationsControl,
  backlog: outboxBacklog,
  routes: notificationEndpoints,
};
