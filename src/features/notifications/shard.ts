import type { ShardPart } from "../../kernel/feature.ts";
import { unleased } from "../../kernel/shard/scope.ts";
import { notifier } from "./delivery.ts";
import { outboxSchema, outboxStatus } from "./outbox.ts";
import { shardEvent } from "./shard-events.ts";

const operations = { outboxStatus: unleased(({ sql }, receivers: string[]) => outboxStatus(sql, receivers)) };

type Operations = typeof operations;

declare module "../../kernel/shard/operations.ts" {
  interface ShardOperations extends Operations {}
}

export function notificationsShard(): ShardPart {
  return { operations, schemas: [outboxSchema], follower: notifier(shardEvent) };
}
