import type { ControlSnapshot } from "../../../kernel/control/snapshot.ts";
import { hashBytes } from "../../../kernel/model/hash.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { MINUTE } from "../../../kernel/model/time.ts";
import type { AlarmJob } from "../../../kernel/runtime/alarm-jobs.ts";
import { log, logFault } from "../../../kernel/runtime/log.ts";
import { type StoredAction, storedAction } from "../../../kernel/shard/actions.ts";
import type { LeasedShard, ShardScope } from "../../../kernel/shard/scope.ts";
import { blankMessage, type Message, messageFor, type Situation } from "../model/message.ts";
import { personFor } from "../people.ts";
import { appOf, type SlackApp } from "../policy-keys.ts";
import { callSlack, SLACK_TIMEOUT, type SlackError } from "../web-api.ts";
import {
  dueMessage,
  forgetMessages,
  LONGEST_BACK_OFF,
  type MessageRow,
  markDue,
  nextDueAt,
  openMessages,
  recordCurrent,
  recordSent,
  recordUnsent,
} from "./messages.ts";
import { isOpen, maySee, situationOf } from "./situation.ts";

/** A kill, a policy or a heartbeat changes what a message should say, and leaves no receipt on its action. */
const COMPARE_EVERY = MINUTE;

interface Drawn {
  isOpen: boolean;
  /** Null when Slack has nothing to be told. */
  change: Message | null;
}

const hashOf = ({ blocks }: Message): string => hashBytes(blocks);

function messageOf(shard: LeasedShard, row: MessageRow, situation: Situation, url: string): Message {
  return maySee(shard.snapshot, row, situation.action)
    ? messageFor(situation, url, row.nonce)
    : blankMessage(url);
}

/** It never throws, so that one action cannot keep every other's message back. */
function draw(shard: LeasedShard, app: SlackApp, row: MessageRow): Drawn {
  const stored = storedAction(shard.sql, row.action_id);
  if (!stored) return { isOpen: false, change: null };
  const url = new URL(`/gate/console/actions/${stored.id}`, app.public_url).href;
  const changeTo = (message: Message, { status }: StoredAction): Message | null => {
    // A first message asks for a decision, so one that would come too late is not posted.
    const isWanted = row.ts !== null || (status === "pending" && maySee(shard.snapshot, row, stored));
    return isWanted && hashOf(message) !== row.shown ? message : null;
  };
  try {
    const situation = situationOf(shard, stored);
    const { action, outcome } = situation;
    // The receipts of a call under a standing grant do not name the action that waited for it.
    const awaitsOutcome =
      !!action.standingGrantId && outcome?.execution_status === "unknown" && shard.now < action.endsAt;
    return {
      isOpen: isOpen(action) || awaitsOutcome,
      change: changeTo(messageOf(shard, row, situation, url), action),
    };
  } catch (error) {
    logFault("slack.draw", error);
    return { isOpen: false, change: changeTo(blankMessage(url), stored) };
  }
}

/** A person's id in Slack stands for the app's conversation with them. */
async function channelOf(shard: LeasedShard, app: SlackApp, row: MessageRow): Promise<string | SlackError> {
  if (row.channel) return row.channel;
  const email = shard.snapshot.principals.get(row.person ?? "")?.email ?? "";
  const found = await callSlack(shard, app, "users.lookupByEmail", { email });
  if ("error" in found) return found;
  const person = personFor(shard.snapshot, found.value.user);
  if (isRefusal(person)) return { error: person.detail };
  return person.id === row.person ? found.value.user.id : { error: "Slack gave another person's account." };
}

async function send(
  shard: LeasedShard,
  app: SlackApp,
  row: MessageRow,
  message: Message,
): Promise<MessageRow | SlackError> {
  const channel = await channelOf(shard, app, row);
  if (typeof channel !== "string") return channel;
  const sent = await (row.ts
    ? callSlack(shard, app, "chat.update", { ...message, channel, ts: row.ts })
    : callSlack(shard, app, "chat.postMessage", {
        ...message,
        channel,
        unfurl_links: "false",
        unfurl_media: "false",
      }));
  return "error" in sent ? sent : { ...row, ...sent.value, shown: hashOf(message) };
}

function asOfNow(shard: ShardScope, snapshot: ControlSnapshot): LeasedShard {
  return { ...shard, snapshot, now: shard.clock.now() };
}

/** One message at a time, until none is due. Gives how long Slack has asked to be left alone. */
async function sendDue(scope: ShardScope): Promise<number> {
  const { sql, clock, commit } = scope;
  for (;;) {
    const shard = asOfNow(scope, await scope.recentSnapshot());
    const app = appOf(shard.snapshot.policy);
    const row = dueMessage(sql, shard.now);
    if (!app || !row) return 0;
    const { isOpen, change } = await commit(() => {
      const drawn = draw(shard, app, row);
      if (!drawn.change) recordCurrent(sql, row, drawn.isOpen);
      return drawn;
    });
    if (!change) continue;
    const sent = await send(shard, app, row, change);
    // A crash just here posts a first message again. Both then work, and only the second is updated.
    await commit(() =>
      "serial" in sent ? recordSent(sql, sent) : recordUnsent(sql, clock.now(), row, sent.error, isOpen),
    );
    if ("serial" in sent) continue;
    log("slack_failed", { action_id: row.action_id, tries: row.tries + 1, error: sent.error });
    if (sent.pause) return Math.min(sent.pause, LONGEST_BACK_OFF);
  }
}

/** Starts sending and does not wait, so that a Slack which hangs holds up no other alarm job. */
export function deliveryJob(): AlarmJob<ShardScope> {
  let isSending = false;
  let resumesAt = 0;
  let compared = { at: 0, floor: 0 };
  return async (scope) => {
    const { sql, clock } = scope;
    if (nextDueAt(sql) === null && openMessages(sql, 1).length === 0) return null;
    const shard = asOfNow(scope, await scope.recentSnapshot());
    const { now, snapshot } = shard;
    const app = appOf(snapshot.policy);
    if (!app) {
      forgetMessages(sql);
      return null;
    }
    if (compared.floor !== snapshot.floor || now >= compared.at + COMPARE_EVERY) {
      compared = { at: now, floor: snapshot.floor };
      for (const row of openMessages(sql)) {
        const { change, isOpen } = draw(shard, app, row);
        if (change || !isOpen) markDue(sql, now, row.action_id);
      }
    }
    const dueAt = Math.max(nextDueAt(sql) ?? Number.POSITIVE_INFINITY, resumesAt);
    if (dueAt > now) return Math.min(dueAt, compared.at + COMPARE_EVERY);
    if (!isSending) {
      isSending = true;
      sendDue(scope)
        .then((pause) => {
          resumesAt = clock.now() + pause;
        })
        .catch((error) => logFault("slack", error))
        .finally(() => {
          isSending = false;
        });
    }
    return now + SLACK_TIMEOUT;
  };
}
