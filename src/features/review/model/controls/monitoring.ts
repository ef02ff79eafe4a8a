import { quoted } from "../../../../kernel/model/text.ts";
import { formatDuration, SECOND } from "../../../../kernel/model/time.ts";
import { ControlFindings, type ControlResult, notApplicable } from "../findings.ts";
import type { CheckedStatement, Heartbeat } from "../statements.ts";

/** Any more, and a monitor could keep an agent fresh beyond its interval by dating events ahead. */
export const HEARTBEAT_LEEWAY = SECOND;

export interface MonitoringFacts {
  notBefore: number | undefined;
  expiresAt: number | undefined;
  /** Set while people have yet to decide: an action for later must be approvable now. */
  mayBeEarly: boolean;
  agent: string | undefined;
  /** The longest allowed silence. Null when no rule asks for monitoring. */
  every: number | null | undefined;
  events: CheckedStatement<Heartbeat>[];
  now: number | undefined;
  clockVouched: boolean;
  edited: boolean;
}

/** Why an event is not the next link after another, or null if it is. */
export function brokenLink(before: CheckedStatement<Heartbeat>, event: Partial<Heartbeat>): string | null {
  if (before.sequence === undefined || event.sequence !== before.sequence + 1)
    return `has the sequence number ${event.sequence}, after ${before.sequence}`;
  if (event.previous_hash !== before.hash || event.monitor !== before.monitor)
    return "is not chained to the event before it";
  return null;
}

export function silenceBetween(before: Partial<Heartbeat>, event: Partial<Heartbeat>): number {
  return Date.parse(event.at ?? "") - Date.parse(before.at ?? "");
}

function checkEvents(found: ControlFindings, { agent, events, every }: MonitoringFacts): void {
  for (const [index, event] of events.entries()) {
    const named = `monitoring.events[${index}]`;
    const before = events[index - 1];
    if (event.authenticity === "forged") found.fail(`${named} is not authentic.`);
    else if (event.authenticity === "unknown") found.doubt("No trusted key vouches for the heartbeats.");
    if (found.has(agent, "request.requester") && event.agent !== agent)
      found.fail(`${named} is not about the requester.`);
    if (event.monitor === event.agent) found.fail(`${named} comes from the watched agent itself.`);
    if (!event.at || event.sequence === undefined) found.fail(`${named} is incomplete.`);
    if (!before) continue;
    const broken = brokenLink(before, event);
    if (broken) found.fail(`${named} ${broken}, so events are missing.`);
    const silence = silenceBetween(before, event);
    if (silence < 0) found.fail(`${named} is dated before the event that it follows.`);
    if (every && silence > every)
      found.fail(`${named} came ${formatDuration(silence)} after the one before it.`);
  }
}

function checkFreshness(
  found: ControlFindings,
  last: CheckedStatement<Heartbeat> | undefined,
  every: number,
  now: number,
): void {
  const expected = `One is expected every ${formatDuration(every)}.`;
  if (!last?.at) {
    found.fail(`There is no whole chain of heartbeats. ${expected}`);
    return;
  }
  const age = now - Date.parse(last.at);
  const seen = `The last heartbeat, from ${quoted(last.monitor ?? "")}, was at ${last.at}.`;
  if (age < -HEARTBEAT_LEEWAY) found.fail(`${seen} That is in the future.`);
  else found.expect(age <= every, seen, `The heartbeats have stopped. ${seen} ${expected}`);
}

export function checkMonitoring(facts: MonitoringFacts): ControlResult {
  const { notBefore, expiresAt, now, every, events } = facts;
  const found = new ControlFindings();
  if (found.has(now, "now")) {
    if (found.has(expiresAt, "action.expires_at") && now >= expiresAt)
      found.fail("The action's window has ended.");
    if (found.has(notBefore, "action.not_before") && now < notBefore && !facts.mayBeEarly)
      found.fail("The action's window has not begun.");
  }
  found.has(every, "assessment.monitor_every");
  if (!every && events.length === 0 && found.clean) return notApplicable("No rule asks for monitoring.");

  if (every && now !== undefined) checkFreshness(found, events.at(-1), every, now);
  checkEvents(found, facts);
  if (facts.edited && (every || events.length > 0)) found.fail("The monitoring is not what was signed.");
  if (!facts.clockVouched) found.doubt("No trusted key vouches for the clock.");
  return found.conclude(
    `The heartbeats are signed, in sequence, chained and on time (${events.length} checked).`,
  );
}
