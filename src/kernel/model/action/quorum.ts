import type { JsonObject } from "../json/value.ts";
import type { Principal } from "../principal.ts";

/** The people that one rule asks for. */
export interface Requirement {
  rule: string;
  role: string;
  count: number;
  passkey: boolean;
  /** Whether the agent's owner may be one of them. With "only" it is the owner, whatever the role, and nobody else. */
  owner: boolean | "only";
}

export interface Approval {
  approver: string;
  /** The approver's roles at that moment. */
  roles: string[];
  at: number;
  epoch: number;
  /** The API key used, whose revocation withdraws the approval. Null in the console. */
  keyId: string | null;
  comment: string | null;
  /** A verified passkey assertion over the action's hash and the decision. */
  passkey: JsonObject | null;
}

export interface Candidate {
  person: Pick<Principal, "id" | "roles">;
  withPasskey: boolean;
}

/** No two ids differ by case alone, and an owner can be named before that person is registered. */
export function isOwner(person: string, owner: string | undefined): boolean {
  return person.toLowerCase() === owner?.toLowerCase();
}

export function qualifies(
  { person, withPasskey }: Candidate,
  requirement: Requirement,
  owner?: string,
): boolean {
  if (requirement.owner === "only") return isOwner(person.id, owner) && (withPasskey || !requirement.passkey);
  return (
    person.roles.includes(requirement.role) &&
    (withPasskey || !requirement.passkey) &&
    (!isOwner(person.id, owner) || requirement.owner)
  );
}

/**
 * The seats still empty when each person fills at most one. It is a maximum matching, because first
 * come, first seated could leave a seat empty that another arrangement fills.
 */
export function emptySeats(
  requirements: Requirement[],
  candidates: Candidate[],
  owner?: string,
): Requirement[] {
  const seats = requirements.flatMap((requirement) =>
    Array.from({ length: requirement.count }, () => requirement),
  );
  const seated = new Map<number, Candidate>();
  const seat = (candidate: Candidate, tried: Set<number>): boolean =>
    seats.some((requirement, index) => {
      if (tried.has(index) || !qualifies(candidate, requirement, owner)) return false;
      tried.add(index);
      const occupant = seated.get(index);
      if (occupant && !seat(occupant, tried)) return false;
      seated.set(index, candidate);
      return true;
    });
  for (const candidate of candidates) seat(candidate, new Set());
  return seats.filter((_, index) => !seated.has(index));
}

export function describeRequirements(requirements: Requirement[]): string {
  const alike = Map.groupBy(requirements, ({ role, passkey, owner }) =>
    JSON.stringify([role, passkey, owner === "only"]),
  );
  return [...alike.values()]
    .map((group) => {
      const [{ role, passkey, owner }] = group as [Requirement];
      const count = group.reduce((sum, one) => sum + one.count, 0);
      const people = count === 1 ? "1 person" : `${count} people`;
      const who = owner === "only" ? "the agent's owner" : `${people} with the role ${role}`;
      return passkey ? `${who}, using a passkey` : who;
    })
    .join(" and ");
}

/** A passkey vouched for one action, so no other receipt may cite it. */
export function withoutAssertions(approvals: Approval[]): Approval[] {
  return approvals.map((approval) => ({ ...approval, passkey: null }));
}
