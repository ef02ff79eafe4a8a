import { newId } from "../../core/ids.ts";
import { suggestName } from "../../core/policy/nearest.ts";
import { type Refusal, refuse } from "../../core/refusal.ts";
import { quoted } from "../../core/text.ts";
import { timestamp } from "../../core/time.ts";
import type { ReceiverStatus } from "../../state/activity/outbox.ts";
import { post } from "../../state/activity/post.ts";
import { askControl } from "../../state/links.ts";
import { ask, type Visit } from "../visit.ts";

function receiverIds({ directory }: Visit): string[] {
  return directory.policy.settings.notifications?.receivers.map(({ id }) => id) ?? [];
}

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
export async function receiverStatuses(visit: Visit): Promise<ReceiverStatus[]> {
  const ids = receiverIds(visit);
  const statuses = await Promise.all([
    askControl(visit.links, "outboxStatus", ids),
    ...visit.directory.shards.map((shard) => ask(visit, shard, "outboxStatus", ids)),
  ]);
  return [...Map.groupBy(statuses.flat(), ({ id }) => id).values()].map((parts) => parts.reduce(combined));
}

export interface TestResult {
  delivered: boolean;
  error: string | null;
}

export async function testReceiver(visit: Visit, id: string): Promise<TestResult | Refusal> {
  const { notifications } = visit.directory.policy.settings;
  const receiver = notifications?.receivers.find((one) => one.id === id);
  if (!notifications || !receiver)
    return refuse(
      "not_found",
      `The policy has no receiver ${quoted(id)}.${suggestName(id, receiverIds(visit))}`,
    );
  const failure = await post(visit, {
    id: newId("msg"),
    receiver,
    origin: notifications.public_url,
    notice: { type: "test", timestamp: timestamp(visit.clock.now()), data: { by: visit.caller.id } },
  });
  return { delivered: failure === null, error: failure?.error ?? null };
}
