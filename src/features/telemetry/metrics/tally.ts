import type { LedgerRecord } from "../../../kernel/ledger/follower.ts";
import { SECOND } from "../../../kernel/model/time.ts";
import { callOf } from "../call.ts";

/** The upper bounds of a histogram's buckets, in milliseconds. */
export const BOUNDS = [
  1,
  2,
  5,
  10,
  25,
  50,
  100,
  250,
  500,
  SECOND,
  2500,
  5 * SECOND,
  10 * SECOND,
  30 * SECOND,
  60 * SECOND,
];
/** The label of what names no upstream of the policy. No upstream's name has brackets. */
const NO_UPSTREAM = "(none)";

/**
 * Counts by what is counted, the upstream, and what else tells them apart, with spaces between:
 * `calls UPSTREAM DECISION OUTCOME`, and for `gate` and `upstream` times `KIND UPSTREAM BOUND` and `KIND UPSTREAM sum`.
 */
export type Tally = Record<string, number>;

function add(tally: Tally, key: string, count: number): void {
  tally[key] = (tally[key] ?? 0) + count;
}

function observe(tally: Tally, histogram: string, milliseconds: number): void {
  add(tally, `${histogram} ${BOUNDS.find((bound) => milliseconds <= bound) ?? "more"}`, 1);
  add(tally, `${histogram} sum`, milliseconds);
}

/** Every label is one of the policy's upstreams or one of the gateway's own words, so an agent cannot add a series. */
export function countRecord(tally: Tally, record: LedgerRecord, upstreams: Set<string>): void {
  const { operation, details, policy_decision } = record.receipt;
  if (operation === "gate.flood")
    for (const [code, count] of Object.entries(details?.refusals ?? {}))
      add(tally, `calls ${NO_UPSTREAM} none ${code}`, Number(count));
  const call = callOf(record);
  if (!call) return;
  const upstream = upstreams.has(call.upstream) ? call.upstream : NO_UPSTREAM;
  add(tally, `calls ${upstream} ${policy_decision ?? "none"} ${call.outcome}`, 1);
  if (call.gateTime !== null) observe(tally, `gate ${upstream}`, call.gateTime);
  if (call.sentAt !== null) observe(tally, `upstream ${upstream}`, call.endedAt - call.sentAt);
}

/** Without the upstreams that have left the policy. */
export function pruned(tally: Tally, upstreams: Set<string>): Tally {
  const kept = new Set([NO_UPSTREAM, ...upstreams]);
  return Object.fromEntries(Object.entries(tally).filter(([key]) => kept.has(key.split(" ")[1] ?? "")));
}

export function sumOf(tallies: Tally[]): Tally {
  const sum: Tally = {};
  for (const [key, count] of tallies.flatMap((tally) => Object.entries(tally))) add(sum, key, count);
  return sum;
}
