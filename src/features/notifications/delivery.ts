import type { Follower } from "../../kernel/ledger/follower.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import type { Sql } from "../../kernel/runtime/sql.ts";
import type { Receiver } from "../activity/policy-keys.ts";
import { dueTimes, forgetReceiver, nextMessage, recordDelivery, recordFailure } from "./outbox.ts";
import { POST_TIMEOUT, post } from "./post.ts";

/** The platform lets six connections wait for an answer. */
const MAX_SENDERS = 5;
/** A sender then starts over, under the policy of that time. */
const MESSAGES_PER_TURN = 100;

/** The receivers that each object is posting to. After a crash it is empty, and their messages are still due. */
const senders = new WeakMap<Sql, Set<string>>();

/** One message at a time, until one fails. Each result is a commit, which brings the chores round again. */
async function sendDue(follower: Follower, receiver: Receiver, origin: string): Promise<void> {
  for (let sent = 0; sent < MESSAGES_PER_TURN; sent++) {
    const message = nextMessage(follower, receiver.id);
    if (!message) return;
    const failure = await post(follower, {
      id: message.id,
      receiver,
      origin,
      notice: JSON.parse(message.notice),
    });
    // A crash just here sends the message again, under the same id.
    await follower.commit(() =>
      failure ? recordFailure(follower, message, failure) : recordDelivery(follower, message),
    );
    if (failure) return;
  }
}

/** Starts posting and does not wait, so a receiver that hangs holds up no other, and no other chore. */
export async function startDeliveries(follower: Follower): Promise<number | null> {
  const { sql, clock } = follower;
  if (dueTimes(sql).length === 0) return null;
  const { notifications } = (await follower.recentSnapshot()).policy.settings;
  const busy = senders.get(sql) ?? new Set();
  senders.set(sql, busy);
  const wakes = dueTimes(sql).flatMap(({ receiver: id, at }) => {
    const receiver = notifications?.receivers.find((one) => one.id === id);
    if (!notifications || !receiver) {
      forgetReceiver(sql, id);
      return [];
    }
    if (at > clock.now()) return at;
    if (!busy.has(id) && busy.size < MAX_SENDERS) {
      busy.add(id);
      sendDue(follower, receiver, notifications.public_url)
        .catch((error) => logFault("notifications", error))
        .finally(() => busy.delete(id));
    }
    return clock.now() + POST_TIMEOUT;
  });
  return wakes.length > 0 ? Math.min(...wakes) : null;
}
