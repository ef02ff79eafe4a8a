import type { ControlSnapshot } from "../../../kernel/control/snapshot.ts";
import type { LedgerOwner, LedgerRecord } from "../../../kernel/ledger/follower.ts";
import type { LedgerFollower } from "../../../kernel/ledger/watching.ts";
import type { Coverage } from "../../../kernel/model/kill.ts";
import { settingsOf } from "../../../kernel/model/policy/keys.ts";
import { selectsAgent } from "../../../kernel/model/policy/policy.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { formatDuration, MINUTE } from "../../../kernel/model/time.ts";
import { documents, type Schema, type Sql } from "../../../kernel/runtime/sql.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { type Strike, strikeOf, trips } from "../model/strikes.ts";
import type { Tripwire } from "../policy-keys.ts";
import { activityKeys } from "../policy-keys.ts";

/** A flood's totals come a minute after the time that they count at. The rest allows for a late alarm. */
const LATE_STRIKES = 5 * MINUTE;

export const tripwiresSchema: Schema = {
  name: "tripwires",
  steps: [
    `CREATE TABLE strikes (
      tripwire TEXT NOT NULL, agent TEXT NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (tripwire, agent)) WITHOUT ROWID`,
    "CREATE TABLE trips (tripwire TEXT NOT NULL, agent TEXT NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (tripwire, agent)) WITHOUT ROWID",
  ],
};

interface Tally {
  strikes: Strike[];
  /** When the last kill took hold. Earlier strikes are ignored, or they would trip it again after a release. */
  killedAt: number;
}

interface Trip {
  tripwire: string;
  agent: string;
  kill: Coverage & { reason: string };
}

function saveTally(sql: Sql, tripwire: string, agent: string, tally: Tally): void {
  sql.run("INSERT OR REPLACE INTO strikes VALUES (?, ?, ?)", tripwire, agent, JSON.stringify(tally));
}

function addStrikes(sql: Sql, tripwire: Tripwire, agent: string, added: Strike[]): void {
  const { id, blocked, within, mode } = tripwire;
  const query = "SELECT doc FROM strikes WHERE tripwire = ? AND agent = ?";
  const { strikes: earlier = [], killedAt = 0 } = documents<Tally>(sql, query, id, agent)[0] ?? {};
  const strikes = [...earlier, ...added.filter(([at]) => at > killedAt)];
  if (trips(tripwire, strikes)) {
    // The reason is always the same, so Control treats a repeat as the kill that it already has.
    const reason = `The tripwire "${id}" fired: ${blocked} of its calls were blocked within ${formatDuration(within)}.`;
    const trip: Trip = { tripwire: id, agent, kill: { scope: `agent:${agent}`, mode, reason } };
    sql.run("INSERT OR REPLACE INTO trips VALUES (?, ?, ?)", id, agent, JSON.stringify(trip));
    return;
  }
  const oldest = Math.max(...added.map(([at]) => at)) - within - LATE_STRIKES;
  saveTally(sql, id, agent, { strikes: strikes.filter(([at]) => at > oldest), killedAt });
}

/** Runs in the transaction that moves the cursor past these receipts. */
function countStrikes({ sql }: LedgerOwner, snapshot: ControlSnapshot, records: LedgerRecord[]): void {
  const refused = records.map(({ receipt }) => receipt).filter(({ refusal }) => refusal !== null);
  for (const [id, receipts] of Map.groupBy(refused, ({ requester }) => requester)) {
    const agent = snapshot.principals.get(id);
    if (agent?.kind !== "agent" || !agent.active) continue;
    for (const tripwire of settingsOf(snapshot.policy, activityKeys).tripwires) {
      if (!selectsAgent({ ...tripwire, operations: ["*"] }, agent)) continue;
      const added = receipts.map((receipt) => strikeOf(tripwire, receipt)).filter((one) => one !== null);
      if (added.length > 0) addStrikes(sql, tripwire, id, added);
    }
  }
}

/** A trip is kept until Control has acknowledged its kill, so it outlives a crash or an outage. */
async function engageTrips({ sql, stubs, clock, commit }: LedgerOwner): Promise<null> {
  for (const { tripwire, agent, kill } of documents<Trip>(sql, "SELECT doc FROM trips")) {
    const engaged = await askControl(stubs, "engageKill", { actor: null, input: kill });
    if (isRefusal(engaged)) throw new Error(`Control refused the kill of a tripwire: ${engaged.detail}`);
    await commit(() => {
      saveTally(sql, tripwire, agent, { strikes: [], killedAt: clock.now() });
      sql.run("DELETE FROM trips WHERE tripwire = ? AND agent = ?", tripwire, agent);
    });
  }
  return null;
}

export const tripwireFollower: LedgerFollower = {
  wants: (policy) => settingsOf(policy, activityKeys).tripwires.length > 0,
  onBatch: countStrikes,
  after: engageTrips,
};
