import { gateReceipt } from "../../../kernel/ledger/gate-receipt.ts";
import { type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import { documents, type Schema, type Sql } from "../../../kernel/runtime/sql.ts";
import type { ReceiptRef } from "../../../kernel/shard/approvals.ts";
import type { LeasedShard } from "../../../kernel/shard/scope.ts";
import { brokenLink, HEARTBEAT_LEEWAY, silenceBetween } from "../model/controls/monitoring.ts";
import { accepted, type Heartbeat } from "../model/statements.ts";

/** Each event is checked when it arrives, so only a few are kept, for packets to show. */
const EVENTS_KEPT = 5;

export const heartbeatsSchema: Schema = {
  name: "heartbeats",
  steps: [
    `CREATE TABLE heartbeats (
      agent TEXT NOT NULL, monitor TEXT NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (agent, monitor)) WITHOUT ROWID`,
  ],
};

/** The end of one monitor's chain for one agent. */
export interface HeartbeatChain {
  earlier: Heartbeat[];
  last: Heartbeat;
  /** Set once an event has shown that others are missing. Only a new chain clears it. */
  broken: boolean;
}

function saveChain(sql: Sql, chain: HeartbeatChain): void {
  const { agent, monitor } = chain.last;
  sql.run("INSERT OR REPLACE INTO heartbeats VALUES (?, ?, ?)", agent, monitor, JSON.stringify(chain));
}

/** The chains of the monitors that are still active, the latest first. */
export function chainsOf({ sql, snapshot }: LeasedShard, agent: string): HeartbeatChain[] {
  return documents<HeartbeatChain>(sql, "SELECT doc FROM heartbeats WHERE agent = ?", agent)
    .filter(({ last }) => snapshot.principals.get(last.monitor)?.active)
    .sort((a, b) => silenceBetween(a.last, b.last));
}

/** The latest whole chain since its last lapse: a monitor that has resumed admits again. */
export function currentEvents(shard: LeasedShard, agent: string, every: number): Heartbeat[] {
  const chain = chainsOf(shard, agent).find(({ broken }) => !broken);
  const events = chain ? [...chain.earlier, chain.last] : [];
  const resumed = events.findLastIndex(
    (event, index) => silenceBetween(events[index - 1] ?? event, event) > every,
  );
  return events.slice(Math.max(resumed, 0));
}

function startChain(shard: LeasedShard, event: Heartbeat): ReceiptRef {
  saveChain(shard.sql, { earlier: [], last: event, broken: false });
  const receipt = gateReceipt(
    { home: shard.home, now: shard.now, requester: event.monitor, operation: "gate.monitor.start" },
    { details: { agent: event.agent } },
  );
  return { receiptId: shard.ledger.append(receipt).id };
}

/** The Worker has checked the event's signature against its monitor's registered key. */
export function recordHeartbeat(shard: LeasedShard, event: Heartbeat): ReceiptRef | Refusal {
  const restart = "Start a new chain at sequence 0.";
  if (Date.parse(event.at) > shard.now + HEARTBEAT_LEEWAY)
    return refuse("bad_request", `The event is dated ahead of the gateway's clock, ${timestamp(shard.now)}.`);
  const chain = chainsOf(shard, event.agent).find(({ last }) => last.monitor === event.monitor);
  if (chain?.last.signature === event.signature && !chain.broken) return { receiptId: null };
  // An old event sent again can neither freshen a chain nor break it.
  if (chain && silenceBetween(chain.last, event) <= 0)
    return refuse("conflict", `The event is not dated after the last one, at ${chain.last.at}.`);
  if (event.sequence === 0) return startChain(shard, event);
  if (!chain || chain.broken) return refuse("conflict", `There is no whole chain to add to. ${restart}`);

  const broken = brokenLink(accepted(chain.last), event);
  if (broken) {
    saveChain(shard.sql, { ...chain, broken: true });
    return refuse("conflict", `The event ${broken}, so the chain is broken. ${restart}`);
  }
  saveChain(shard.sql, {
    earlier: [...chain.earlier, chain.last].slice(1 - EVENTS_KEPT),
    last: event,
    broken: false,
  });
  return { receiptId: null };
}
