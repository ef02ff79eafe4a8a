import { qualifies, type Requirement } from "../../../core/action/quorum.ts";
import type { Principal } from "../../../core/principal.ts";
import type { Directory } from "../../directory.ts";
import type { ActionView } from "../action-reads.ts";
import { sweepActions, unmetRequirements } from "../action-status.ts";
import { queryActions, type StoredAction } from "../actions.ts";
import type { Gated } from "../scope.ts";

/** SQLite's word for it. */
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

/** The seats that a person's approval could still fill, given a passkey where one is asked for. */
export function seatsFor(
  directory: Directory,
  person: Principal,
  { agent, approvals, decision }: StoredAction,
): Requirement[] {
  const owner = directory.principals.get(agent)?.owner;
  const earlier = approvals.find(({ approver }) => approver === person.id);
  return decision.requirements.filter(
    (seat) =>
      qualifies({ person, withPasskey: true }, seat, owner) &&
      (!earlier || (seat.passkey && !earlier.passkey)),
  );
}

/** Newest first. It reads every waiting action, since whose turn it is depends on today's roles. */
export function readInbox(shard: Gated, { onlyTheirs, before, limit, ...query }: InboxQuery): Inbox {
  const { directory, sql } = shard;
  sweepActions(shard);
  const person = directory.principals.get(query.person);
  const waiting = queryActions(sql, { status: "pending", limit: NO_LIMIT });
  const theirs = waiting.filter((action) => person && seatsFor(directory, person, action).length > 0);
  const isOnPage = ({ createdAt, id }: StoredAction): boolean =>
    !before || createdAt < before.createdAt || (createdAt === before.createdAt && id < before.id);
  const items = (onlyTheirs ? theirs : waiting)
    .filter(isOnPage)
    .slice(0, limit)
    .map((action) => ({
      action,
      waitingFor: unmetRequirements(directory, action, action.approvals, action.decision.requirements),
    }));
  return { items, waiting: waiting.length, waitingForPerson: theirs.length };
}
