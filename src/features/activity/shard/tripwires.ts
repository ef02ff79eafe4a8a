import type { ControlSnapshot } from "../../../kernel/control/snapshot.ts";
import type { LedgerOwner, LedgerRecord } from "../../../kernel/ledger/follower.ts";
import type { LedgerFollower } from "../../../kernel/ledger/watching.ts";
import type { Coverage } from "../../../kernel/model/kill.ts";
import { selectsAgent } from "../../../kernel/model/policy/policy.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { formatDuration, MINUTE } from "../../../kernel/model/time.ts";
import { metaValue } from "../../../kernel/runtime/meta.ts";
import { documents, type Schema, type Sql } from "../../../kernel/runtime/sql.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { type Strike, strikeOf, trips } from "../model/strikes.ts";
import { pairTripwires } from "../model/tripwire-renames.ts";
import type { Tripwire } from "../policy-keys.ts";
import { tripwiresOf } from "../policy-keys.ts";

/** A flood's totals come a minute after the time that they count at. The rest allows for a late alarm. */
export const LATE_STRIKES = 5 * MINUTE;

export const tripwiresSchema: Schema = {
  name: "tripwires",
  steps: [
    `CREATE TABLE strikes (
      tripwire TEXT NOT NULL, agent TEXT NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (tripwire, agent)) WITHOUT ROWID`,
    "CREATE TABLE trips (tripwire TEXT NOT NULL, agent TEXT NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (tripwire, agent)) WITHOUT ROWID",
  ],
};

/** The tripwires by whose ids the two tables are keyed. */
const COUNTED_UNDER = metaValue<Tripwire[] | null>("tripwires", null);

interface Tally {
  strikes: Strike[];
  /** When the last kill took hold. Earlier strikes are ignored, or they would trip it again after a release. */
  killedAt: number;
}

interface Trip {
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
    const trip: Trip = { agent, kill: { scope: `agent:${agent}`, mode, reason } };
    sql.run("INSERT OR IGNORE INTO trips VALUES (?, ?, ?)", id, agent, JSON.stringify(trip));
    return;
  }
  const oldest = Math.max(...added.map(([at]) => at)) - within - LATE_STRIKES;
  saveTally(sql, id, agent, { strikes: strikes.filter(([at]) => at > oldest), killedAt });
}

/** Moves each count, and each kill that is still to be engaged, to its tripwire's present id. */
function followRenames(sql: Sql, tripwires: Tripwire[]): void {
  const before = COUNTED_UNDER.get(sql);
  if (JSON.stringify(before) === JSON.stringify(tripwires)) return;
  const pairs = pairTripwires(before ?? tripwires, tripwires);
  // In two steps, by way of a mark that no id has, since two tripwires can swap ids.
  for (const table of ["strikes", "trips"])
    for (const [id, old] of pairs)
      sql.run(`UPDATE ${table} SET tripwire = ? WHERE tripwire = ?`, `~${id}`, old.id);
  sql.run("DELETE FROM strikes WHERE tripwire NOT LIKE '~%'");
  for (const table of ["strikes", "trips"])
    sql.run(`UPDATE OR REPLACE ${table} SET tripwire = substr(tripwire, 2) WHERE tripwire LIKE '~%'`);
  COUNTED_UNDER.set(sql, tripwires);
}

/** Runs in the transaction that moves the cursor past these receipts. */
function countStrikes({ sql }: LedgerOwner, snapshot: ControlSnapshot, records: LedgerRecord[]): void {
  const tripwires = tripwiresOf(snapshot.policy);
  followRenames(sql, tripwires);
  const refused = records.map(({ receipt }) => receipt).filter(({ refusal }) => refusal !== null);
  for (const [id, receipts] of Map.groupBy(refused, ({ requester }) => requester)) {
    const agent = snapshot.principals.get(id);
    if (agent?.kind !== "agent" || !agent.active) continue;
    for (const tripwire of tripwires) {
      if (!selectsAgent({ ...tripwire, operations: ["*"] }, agent)) continue;
      const added = receipts.map((receipt) => strikeOf(tripwire, receipt)).filter((one) => one !== null);
      if (added.length > 0) addStrikes(sql, tripwire, id, added);
    }
  }
}

/** A trip is kept until Control has acknowledged its kill, so it outlives a crash or an outage. */
async function engageTrips({ sql, stubs, clock, commit }: LedgerOwner): Promise<null> {
  for (const { doc } of sql.all<{ doc: string }>("SELECT doc FROM trips")) {
    const { agent, kill }: Trip = JSON.parse(doc);
    const engaged = await askControl(stubs, "engageKill", { actor: null, input: kill });
    if (isRefusal(engaged)) throw new Error(`Control refused the kill of a tripwire: ${engaged.detail}`);
    await commit(() => {
      // Found by its text, since its tripwire may have been renamed meanwhile.
      const done = sql.all<{ tripwire: string }>("DELETE FROM trips WHERE doc = ? RETURNING tripwire", doc);
      for (const { tripwire } of done)
        saveTally(sql, tripwire, agent, { strikes: [], killedAt: clock.now() });
    });
  }
  return null;
}

export const tripwireFollower: LedgerFollower = {
  wants: (policy) => tripwiresOf(policy).length > 0,
  onBatch: countStrikes,
  after: engageTrips,
};
