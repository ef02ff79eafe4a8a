import type { AdmittedCall } from "../../admit.ts";
import type { CallerContext } from "../../context.ts";
import type { Json, JsonObject } from "../../model/json/value.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { SECOND, timestamp } from "../../model/time.ts";
import type { EarlierCall } from "./guard.ts";
import type { RpcAsker } from "./refusal-reply.ts";
import { sealJson, unsealJson } from "./seal.ts";

/** A server's own task, with what the gateway needs in order to stop it and to give its call a receipt. */
export interface ServerTask extends EarlierCall {
  taskId: string;
}

/** What a task's id stands for. The gateway's own task is a waiting action. */
export type TaskRef = { actionId: string } | ServerTask;

/** Every agent shares the upstream's credential, so the upstream cannot tell whose a task is. */
function sealTask(context: CallerContext, upstream: Upstream, task: TaskRef): string {
  return sealJson(context, upstream, "task", task);
}

export function openTask(context: CallerContext, upstream: Upstream, id: Json | undefined): TaskRef | null {
  return typeof id === "string" ? unsealJson(context, upstream, "task", id) : null;
}

export function taskFields(taskId: string, createdAt: number, now: number): JsonObject {
  return {
    taskId,
    createdAt: timestamp(createdAt),
    lastUpdatedAt: timestamp(now),
    ttlMs: null,
    pollIntervalMs: SECOND,
  };
}

/** Gives the task with which a client follows a waiting call. */
export function taskMaker(context: CallerContext, upstream: Upstream): RpcAsker["task"] {
  return (actionId) =>
    taskFields(sealTask(context, upstream, { actionId }), context.requestedAt, context.requestedAt);
}

/** A server's result that starts a task, under an id that only this agent can use. */
export function withSealedTask(
  context: CallerContext,
  { upstream, receiptId, subject }: AdmittedCall,
  result: JsonObject,
): JsonObject {
  const { operation, type } = subject;
  return {
    ...result,
    taskId: sealTask(context, upstream, { taskId: String(result.taskId), receiptId, operation, type }),
  };
}
