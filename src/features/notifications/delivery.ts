import { POST_TIMEOUT } from "../../app/posting.ts";
import type { LedgerOwner, LedgerRecord } from "../../kernel/ledger/follower.ts";
import type { LedgerFollower } from "../../kernel/ledger/watching.ts";
import { settingsOf } from "../../kernel/model/policy/keys.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import { metaValue } from "../../kernel/runtime/meta.ts";
import type { Sql } from "../../kernel/runtime/sql.ts";
import { isFor, type NotificationEvent } from "./model/event.ts";
import { type CountedBlocks, type FloodWindow, passes, summariesOf, windowEnd } from "./model/floods.ts";
import { dueTimes, enqueue, forgetReceiver, nextMessage, recordDelivery, recordFailure } from "./outbox.ts";
import { notificationKeys, type Receiver, receiversOf } from "./policy-keys.ts";
import { post } from "./post.ts";

/** The platform lets six connections wait for an answer. */
const MAX_SENDERS = 5;
/** A sender then starts over, under the policy of that time. */
const MESSAGES_PER_RUN = 100;

const WINDOWS = metaValue<FloodWindow[]>("notification_floods", []);

/** One message at a time, until one fails. Each result is a commit, which runs the alarm jobs again. */
async function sendDue(owner: LedgerOwner, receiver: Receiver, origin: string): Promise<void> {
  for (let sent = 0; sent < MESSAGES_PER_RUN; sent++) {
    const message = nextMessage(owner, receiver.id);
    if (!message) return;
    const failure = await post(owner, {
      id: message.id,
      receiver,
      origin,
      notice: JSON.parse(message.notice),
    });
    // A crash just here sends the message again, under the same id.
    await owner.commit(() =>
      failure ? recordFailure(owner, message, failure) : recordDelivery(owner, message),
    );
    if (failure) return;
  }
}

/** Starts posting and does not wait, so a receiver that hangs holds up no other, and no other alarm job. */
async function startDeliveries(owner: LedgerOwner, busy: Set<string>): Promise<number | null> {
  const { sql, clock } = owner;
  if (dueTimes(sql).length === 0) return null;
  const { policy } = await owner.recentSnapshot();
  const { notifications } = settingsOf(policy, notificationKeys);
  const receivers = receiversOf(policy);
  const wakes = dueTimes(sql).flatMap(({ receiver: id, at }) => {
    const receiver = receivers.find((one) => one.id === id);
    if (!notifications || !receiver) {
      forgetReceiver(sql, id);
      return [];
    }
    if (at > clock.now()) return at;
    if (!busy.has(id) && busy.size < MAX_SENDERS) {
      busy.add(id);
      sendDue(owner, receiver, notifications.public_url)
        .catch((error) => logFault("notifications", error))
        .finally(() => busy.delete(id));
    }
    return clock.now() + POST_TIMEOUT;
  });
  return wakes.length > 0 ? Math.min(...wakes) : null;
}

/** Queues the summaries of the minutes that have ended, and then the events that no flood holds back. */
function queue(
  owner: LedgerOwner,
  receivers: Receiver[],
  events: (NotificationEvent | CountedBlocks)[],
): void {
  const { sql, clock } = owner;
  const now = clock.now();
  const stored = WINDOWS.get(sql);
  const before = JSON.stringify(stored);
  const open = stored.filter((window) => windowEnd(window) > now);
  const summaries = summariesOf(stored.filter((window) => !open.includes(window)));
  const isWanted = (event: NotificationEvent | CountedBlocks): boolean =>
    receivers.some((receiver) =>
      event.type === "blocks"
        ? "events" in receiver && receiver.events.includes("call.blocked")
        : isFor(receiver, event),
    );
  const passing = events.filter(isWanted).filter((event) => passes(open, event, now));
  enqueue(owner, receivers, [...summaries, ...passing]);
  if (JSON.stringify(open) !== before) WINDOWS.set(sql, open);
}

/** Gives the time at which the next summary is due. */
async function queueSummaries(owner: LedgerOwner): Promise<number | null> {
  const { sql, clock } = owner;
  const dueAt = (): number =>
    Math.min(...WINDOWS.get(sql).flatMap((window) => (window.held > 0 ? windowEnd(window) : [])));
  if (dueAt() <= clock.now()) {
    const { policy } = await owner.recentSnapshot();
    sql.transaction(() => queue(owner, receiversOf(policy), []));
  }
  const next = dueAt();
  return Number.isFinite(next) ? next : null;
}

/** Puts the events of one ledger into its outbox, and delivers them. */
export function notifier(
  eventsOf: (
    record: LedgerRecord,
    sql: Sql,
    policy: Policy,
  ) => (NotificationEvent | CountedBlocks)[] | NotificationEvent | null,
): LedgerFollower {
  // The receivers being posted to. After a crash it is empty, and their messages are still due.
  const busy = new Set<string>();
  return {
    wants: (policy) => settingsOf(policy, notificationKeys).notifications !== undefined,
    onBatch(owner, { policy }, records) {
      const events = records.flatMap((record) => eventsOf(record, owner.sql, policy) ?? []);
      if (events.length > 0) queue(owner, receiversOf(policy), events);
    },
    async after(owner) {
      const times = [await queueSummaries(owner), await startDeliveries(owner, busy)].filter(
        (at) => at !== null,
      );
      return times.length > 0 ? Math.min(...times) : null;
    },
  };
}
