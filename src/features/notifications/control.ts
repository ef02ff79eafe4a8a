import type { ControlScope } from "../../kernel/control/scope.ts";
import type { ControlPart } from "../../kernel/feature.ts";
import { controlEvent } from "./control-events.ts";
import { notifier } from "./delivery.ts";
import { outboxSchema, outboxStatus } from "./outbox.ts";

const operations = {
  outboxStatus: ({ sql }: ControlScope, receivers: string[]) => outboxStatus(sql, receivers),
};

type Operations = typeof operations;

declare module "../../kernel/control/operations.ts" {
  interface ControlOperations extends Operations {}
}

export function notificationsControl(): ControlPart {
  return { operations, schemas: [outboxSchema], follower: notifier(controlEvent) };
}
