import { MINUTE, timestamp } from "../../../kernel/model/time.ts";
import type { EventType, NotificationEvent } from "./event.ts";

const WINDOW = MINUTE;
const MOST_SENT = 20;
/** So that one noisy agent leaves room for the first block of another. */
const MOST_SENT_OF_ONE = 5;
const MOST_NAMED = 50;

/** The events of one type in a minute. */
export interface FloodWindow {
  event: EventType;
  since: number;
  /** The key of each event that was sent. */
  sent: string[];
  held: number;
  counts: { name: string; count: number }[];
}

/** Refusals that the ledger itself has only counted. */
export interface CountedBlocks {
  type: "blocks";
  agent: string;
  count: number;
}

function windowOf(windows: FloodWindow[], event: EventType, now: number): FloodWindow {
  const window = windows.find((one) => one.event === event) ?? {
    event,
    since: now,
    sent: [],
    held: 0,
    counts: [],
  };
  if (!windows.includes(window)) windows.push(window);
  return window;
}

function hold(window: FloodWindow, name: string, count: number): false {
  window.held += count;
  const named = window.counts.find((one) => one.name === name);
  if (named) named.count += count;
  else if (window.counts.length < MOST_NAMED) window.counts.push({ name, count });
  return false;
}

function sendOrHold(window: FloodWindow, name: string, key: string): boolean {
  const { sent } = window;
  if (sent.length >= MOST_SENT || sent.filter((one) => one === key).length >= MOST_SENT_OF_ONE)
    return hold(window, name, 1);
  sent.push(key);
  return true;
}

/** Whether an event is sent by itself. If not, it is counted in `windows` for a summary. */
export function passes(
  windows: FloodWindow[],
  event: NotificationEvent | CountedBlocks,
  now: number,
): event is NotificationEvent {
  switch (event.type) {
    case "blocks":
      return hold(windowOf(windows, "call.blocked", now), event.agent, event.count);
    case "call.blocked":
      return sendOrHold(windowOf(windows, event.type, now), event.data.agent, event.data.agent);
    case "policy.changed":
      return sendOrHold(windowOf(windows, event.type, now), event.data.by, event.data.by);
    case "budget.low":
    case "budget.spent": {
      const window = windowOf(windows, event.type, now);
      // Every further call over a budget would repeat its account's event.
      return (
        !window.sent.includes(event.data.account) && sendOrHold(window, event.data.budget, event.data.account)
      );
    }
    default:
      return true;
  }
}

export function windowEnd({ since }: FloodWindow): number {
  return since + WINDOW;
}

export function summariesOf(windows: FloodWindow[]): NotificationEvent[] {
  return windows
    .filter(({ held }) => held > 0)
    .map((window) => {
      const { event, held, counts, since } = window;
      const until = timestamp(windowEnd(window));
      const data = {
        event,
        count: held,
        counts: counts.toSorted((a, b) => b.count - a.count),
        since: timestamp(since),
        until,
      };
      return { type: "summary", timestamp: until, data };
    });
}
