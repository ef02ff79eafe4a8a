import { ADMINS, hasAccess, type KeyRecord, type Principal, type PrincipalKind } from "../model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { quoted } from "../model/text.ts";
import { timestamp } from "../model/time.ts";
import { hashApiKey, keyIdOf, mintApiKey } from "../model/token/api-key.ts";
import type { Change } from "./change.ts";
import type { Publication } from "./published.ts";
import { countAdmins, publishQuorum, QUORUM } from "./quorum.ts";
import type { ControlScope } from "./scope.ts";
import { type ControlSnapshot, POLICY, SHARD_COUNT } from "./snapshot.ts";

const MAX_KEYS = 32;
const MAX_SHARDS = 1024;

export interface KeyOptions {
  label?: string;
  upstream?: string;
  expires_at?: string;
}

export type Registration = Pick<
  Principal,
  "id" | "kind" | "roles" | "owner" | "email" | "public_key" | "dimensions"
> &
  KeyOptions;

export interface IssuedKey {
  id: string;
  key: string;
  key_id: string;
}

export function keyRecord(hash: string, options: KeyOptions, now: number): KeyRecord {
  const expires_at = options.expires_at ? timestamp(Date.parse(options.expires_at)) : null;
  return {
    id: keyIdOf(hash),
    hash,
    ...(options.label && { label: options.label }),
    upstream: options.upstream ?? null,
    created_at: timestamp(now),
    expires_at,
  };
}

function issueKey(
  control: ControlScope,
  publication: Publication,
  principal: Principal,
  options: KeyOptions,
): IssuedKey {
  const key = mintApiKey(control.keyring().macKey, {
    principal: principal.id,
    epoch: publication.epoch,
  });
  const record = keyRecord(hashApiKey(key), options, control.clock.now());
  publication.principal({ ...principal, keys: [...principal.keys, record] });
  return { id: principal.id, key, key_id: record.id };
}

function keyOptionsProblem(
  snapshot: ControlSnapshot,
  { upstream, expires_at }: KeyOptions,
  now: number,
): Refusal | null {
  if (expires_at !== undefined && Date.parse(expires_at) <= now)
    return refuse("bad_request", "expires_at is in the past.");
  const unknown =
    upstream !== undefined && snapshot.get(POLICY).version > 0 && !snapshot.policy.upstreams.has(upstream);
  return unknown ? refuse("bad_request", `The policy has no upstream ${quoted(upstream)}.`) : null;
}

function leastLoadedShard({ snapshot, env }: ControlScope, of: PrincipalKind): number {
  const shards = Number(env.SHARDS);
  if (!Number.isInteger(shards) || shards < 1 || shards > MAX_SHARDS)
    throw new Error(`SHARDS must be from 1 to ${MAX_SHARDS}.`);
  const load = Array.from({ length: shards }, () => 0);
  for (const { kind, active, shard } of snapshot.principals.values()) {
    if (kind === of && active && shard < shards) load[shard] = (load[shard] ?? 0) + 1;
  }
  return load.indexOf(Math.min(...load));
}

/** Gives a new principal the shard that it keeps for good, and counts a new admin towards the quorum. */
export function enrol(
  control: ControlScope,
  publication: Publication,
  facts: Omit<Principal, "shard" | "active" | "keys">,
): Principal {
  const { snapshot } = control;
  // A person's connected agents share budgets and memory, and so a shard.
  const owner = facts.connected ? snapshot.principals.get(facts.owner ?? "") : undefined;
  const principal = {
    ...facts,
    shard: owner?.shard ?? leastLoadedShard(control, facts.kind),
    active: true,
    keys: [],
  };
  if (principal.shard >= snapshot.get(SHARD_COUNT)) publication.set(SHARD_COUNT, principal.shard + 1);
  if (hasAccess(principal, ADMINS))
    publishQuorum(snapshot, publication, snapshot.get(QUORUM).wanted, countAdmins(snapshot) + 1);
  return principal;
}

function registrationProblem(
  snapshot: ControlSnapshot,
  { id, owner, email, public_key }: Registration,
): Refusal | null {
  const others = [...snapshot.principals.values()];
  const twin = others.find((other) => other.id.toLowerCase() === id.toLowerCase());
  if (twin)
    return refuse(
      "conflict",
      `The id "${twin.id}" is taken. Ids are never reused, and may not differ by case alone.`,
    );
  if (owner !== undefined && others.some((other) => other.id === owner && other.kind !== "person")) {
    return refuse("bad_request", `The owner ${quoted(owner)} is not a person.`);
  }
  if (email && others.some((other) => other.active && other.email === email))
    return refuse("conflict", "Another person has that email address.");
  if (public_key && others.some((other) => other.public_key?.x === public_key.x))
    return refuse("conflict", "Another verifier has that public key.");
  return null;
}

export const registerPrincipal: Change<Registration, IssuedKey> = {
  operation: "gate.principal.register",
  access: ADMINS,
  plan(control, { input, now }) {
    const problem =
      registrationProblem(control.snapshot, input) ?? keyOptionsProblem(control.snapshot, input, now);
    if (problem) return problem;
    const { label, upstream, expires_at, ...facts } = input;
    const { id, kind, roles, owner = null, public_key, dimensions } = facts;
    return {
      details: {
        principal: id,
        kind,
        roles,
        owner,
        public_key: public_key ? { ...public_key } : null,
        dimensions: dimensions ? { ...dimensions } : null,
      },
      needsQuorum: kind === "person",
      // Reviews read the set of verifiers, and lists read the number of shards.
      onlyAdds: kind !== "verifier" && leastLoadedShard(control, kind) < control.snapshot.get(SHARD_COUNT),
      revealsSecret: true,
      apply: (publication) =>
        issueKey(
          control,
          publication,
          enrol(control, publication, { ...facts, created_at: timestamp(now) }),
          { label, upstream, expires_at },
        ),
    };
  },
};

export function findPrincipal(snapshot: ControlSnapshot, id: string): Principal | Refusal {
  return snapshot.principals.get(id) ?? refuse("not_found", `There is no principal ${quoted(id)}.`);
}

export const addKey: Change<{ id: string } & KeyOptions, IssuedKey> = {
  operation: "gate.key.add",
  access: ADMINS,
  plan(control, { input, now }) {
    const principal = findPrincipal(control.snapshot, input.id);
    if (isRefusal(principal)) return principal;
    if (!principal.active) return refuse("conflict", `"${principal.id}" has been deactivated.`);
    // A key would let an admin act as the owner, at their accounts too, with no quorum and no consent.
    if (principal.connected)
      return refuse("conflict", `"${principal.id}" was connected by ${principal.owner}, and takes no key.`);
    if (principal.keys.length >= MAX_KEYS)
      return refuse("conflict", `A principal may have ${MAX_KEYS} keys. Revoke one first.`);
    return (
      keyOptionsProblem(control.snapshot, input, now) ?? {
        details: {
          principal: principal.id,
          upstream: input.upstream ?? null,
          expires_at: input.expires_at ?? null,
        },
        needsQuorum: principal.kind === "person",
        onlyAdds: true,
        revealsSecret: true,
        apply: (publication) => issueKey(control, publication, principal, input),
      }
    );
  },
};

export const revokeKey: Change<{ id: string; key_id: string }, null> = {
  operation: "gate.key.revoke",
  access: ADMINS,
  plan({ snapshot }, { input }) {
    const principal = findPrincipal(snapshot, input.id);
    if (isRefusal(principal)) return principal;
    if (principal.revoked_keys?.includes(input.key_id)) return { unchanged: null };
    const keys = principal.keys.filter(({ id }) => id !== input.key_id);
    if (keys.length === principal.keys.length)
      return refuse("not_found", `"${principal.id}" has no key ${quoted(input.key_id)}.`);
    if (keys.length === 0 && hasAccess(principal, ADMINS) && countAdmins(snapshot) === 1) {
      return refuse("conflict", "This is the last admin's last key. Add another first.");
    }
    return {
      details: { principal: principal.id, key_id: input.key_id },
      apply(publication) {
        publication.principal({
          ...principal,
          keys,
          revoked_keys: [...(principal.revoked_keys ?? []), input.key_id].slice(-MAX_KEYS),
        });
        return null;
      },
    };
  },
};
