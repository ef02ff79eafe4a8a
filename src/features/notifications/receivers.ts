import { ask, type CallerContext } from "../../kernel/context.ts";
import { newId } from "../../kernel/model/ids.ts";
import { settingsOf } from "../../kernel/model/policy/keys.ts";
import { suggestName } from "../../kernel/model/policy/nearest.ts";
import { type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { quoted } from "../../kernel/model/text.ts";
import { timestamp } from "../../kernel/model/time.ts";
import { askControl } from "../../kernel/runtime/stubs.ts";
import type { ReceiverStatus } from "./outbox.ts";
import { notificationKeys, receiverIds } from "./policy-keys.ts";
import { post } from "./post.ts";

function combined(a: ReceiverStatus, b: ReceiverStatus): ReceiverStatus {
  const deliveredLast = (a.last_delivered_at ?? "") > (b.last_delivered_at ?? "") ? a : b;
  const failedLast = (a.last_failure?.at ?? "") > (b.last_failure?.at ?? "") ? a : b;
  return {
    id: a.id,
    waiting: a.waiting + b.waiting,
    delivered: a.delivered + b.delivered,
    dropped: a.dropped + b.dropped,
    last_delivered_at: deliveredLast.last_delivered_at,
    last_failure: failedLast.last_failure,
  };
}

/** Control and each shard have an outbox of their own. */
export async function receiverStatuses(context: CallerContext): Promise<ReceiverStatus[]> {
  const ids = receiverIds(context.snapshot.policy);
  const statuses = await Promise.all([
    askControl(context.stubs, "outboxStatus", ids),
    ...context.snapshot.shards.map((shard) => ask(context, shard, "outboxStatus", ids)),
  ]);
  return [...Map.groupBy(statuses.flat(), ({ id }) => id).values()].map((parts) => parts.reduce(combined));
}

export interface TestResult {
  delivered: boolean;
  error: string | null;
}

export async function testReceiver(context: CallerContext, id: string): Promise<TestResult | Refusal> {
  const { notifications } = settingsOf(context.snapshot.policy, notificationKeys);
  const receiver = notifications?.receivers.find((one) => one.id === id);
  if (!notifications || !receiver)
    return refuse(
      "not_found",
      `The policy has no receiver ${quoted(id)}.${suggestName(id, receiverIds(context.snapshot.policy))}`,
    );
  const failure = await post(context, {
    id: newId("msg"),
    receiver,
    origin: notifications.public_url,
    notice: { type: "test", timestamp: timestamp(context.clock.now()), data: { by: context.caller.id } },
  });
  return { delivered: failure === null, error: failure?.error ?? null };
}
