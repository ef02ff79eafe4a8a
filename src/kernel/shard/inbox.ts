import type { ControlSnapshot } from "../control/snapshot.ts";
import { type Candidate, emptySeats } from "../model/action/quorum.ts";
import { maySeeAction } from "../visibility.ts";
import type { ActionView } from "./action-reads.ts";
import { requirementsToday, sweepActions, unmetRequirements } from "./action-status.ts";
import { queryActions, type StoredAction } from "./actions.ts";
import type { LeasedShard } from "./scope.ts";

/** SQLite takes a negative limit as none. */
const NO_LIMIT = -1;

export interface InboxQuery {
  person: string;
  /** Leaves out what the person cannot approve, or has approved. */
  onlyTheirs: boolean;
  before?: { createdAt: number; id: string };
  limit: number;
}

export interface Inbox {
  items: ActionView[];
  waiting: number;
  waitingForPerson: number;
}

/** Whether this person's approval, with a passkey if need be, would bring the action closer to running. */
export function needsPerson(snapshot: ControlSnapshot, id: string, action: StoredAction): boolean {
  const { agent, approvals } = action;
  const requirements = requirementsToday(snapshot, action);
  const candidate = (id: string, withPasskey: boolean): Candidate => ({
    person: { id, roles: snapshot.principals.get(id)?.roles ?? [] },
    withPasskey,
  });
  const missing = (candidates: Candidate[]): number =>
    emptySeats(requirements, candidates, snapshot.principals.get(agent)?.owner).length;
  const given = approvals.map(({ approver, passkey }) => candidate(approver, passkey !== null));
  return missing([...given.filter(({ person }) => person.id !== id), candidate(id, true)]) < missing(given);
}

/** Newest first. It reads every waiting action, since whose turn it is depends on today's roles. */
export function readInbox(shard: LeasedShard, { person, onlyTheirs, before, limit }: InboxQuery): Inbox {
  const { snapshot, sql } = shard;
  sweepActions(shard);
  const reader = snapshot.principals.get(person);
  const waiting = queryActions(sql, { status: "pending", limit: NO_LIMIT }).filter(
    (action) => reader && maySeeAction(snapshot, reader, action),
  );
  const theirs = waiting.filter((action) => needsPerson(snapshot, person, action));
  const isOnPage = ({ createdAt, id }: StoredAction): boolean =>
    !before || createdAt < before.createdAt || (createdAt === before.createdAt && id < before.id);
  const items = (onlyTheirs ? theirs : waiting)
    .filter(isOnPage)
    .slice(0, limit)
    .map((action) => ({
      action,
      outcome: null,
      waitingFor: unmetRequirements(snapshot, action, action.approvals, requirementsToday(snapshot, action)),
    }));
  return { items, waiting: waiting.length, waitingForPerson: theirs.length };
}
