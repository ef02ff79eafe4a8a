import type { JsonObject } from "./json/value.ts";

export const PRINCIPAL_KINDS = ["agent", "person", "verifier"] as const;
export type PrincipalKind = (typeof PRINCIPAL_KINDS)[number];

export const PRINCIPAL_ID = /^[A-Za-z0-9][\w.@+-]{0,127}$/;
export const ROLE_NAME = /^[A-Za-z0-9][\w.:-]{0,63}$/;

/** The ways in which two verifiers can be correlated. */
export const DIMENSIONS = ["model", "provider", "prompt", "retrieval_sources", "tools", "operator"] as const;
export type Dimensions = Partial<Record<(typeof DIMENSIONS)[number], string | string[]>>;

export interface PublicJwk {
  kty: "OKP";
  crv: "Ed25519";
  x: string;
}

export interface KeyRecord {
  id: string;
  hash: string;
  /** What an admin called it, to tell it from the holder's other keys. */
  label?: string;
  /** Where paths outside `/proxy` go when this key is presented. */
  upstream: string | null;
  created_at: string;
  expires_at: string | null;
}

export interface Principal {
  id: string;
  kind: PrincipalKind;
  roles: string[];
  active: boolean;
  shard: number;
  created_at: string;
  /** A revoked key is removed from this list. */
  keys: KeyRecord[];
  /** The latest revoked keys, so that repeating a revocation is acknowledged like the first. */
  revoked_keys?: string[];
  /** The person who answers for an agent. */
  owner?: string;
  /** Set on an agent that its owner connected. It has the owner's roles and shard, and stops with the owner. */
  connected?: true;
  /** By role: the epoch in which a person last lost it. An approval from before that cannot rely on it. */
  roles_lost?: Record<string, number>;
  /** A person's address at the company's identity provider. */
  email?: string;
  /** A verifier's own signing key. */
  public_key?: PublicJwk;
  dimensions?: Dimensions;
  /** An agent's work attestations so far, as rules read them. */
  record?: JsonObject;
}

/** Who may use a route or make a change. Roles count for people only, so no agent can hold a power. */
export interface Access {
  kinds: PrincipalKind[];
  roles?: string[];
}

export const AGENTS: Access = { kinds: ["agent"] };
export const PEOPLE: Access = { kinds: ["person"] };
export const VERIFIERS: Access = { kinds: ["verifier"] };
export const AGENTS_AND_PEOPLE: Access = { kinds: ["agent", "person"] };
export const EVERYONE: Access = { kinds: [...PRINCIPAL_KINDS] };
export const ADMINS: Access = { kinds: ["person"], roles: ["admin"] };
export const RESPONDERS: Access = { kinds: ["person"], roles: ["admin", "security"] };
export const OVERSEERS: Access = { kinds: ["person"], roles: ["admin", "security", "auditor"] };
export const AUDITORS: Access = { kinds: ["person"], roles: ["admin", "auditor"] };

export function hasAccess(principal: Principal, { kinds, roles }: Access): boolean {
  if (!principal.active || !kinds.includes(principal.kind)) return false;
  return principal.kind !== "person" || !roles || roles.some((role) => principal.roles.includes(role));
}

export function describeAccess({ kinds, roles }: Access): string {
  const people = roles ? `people with the role ${roles.join(" or ")}` : "people";
  return kinds.map((kind) => (kind === "person" ? people : `${kind}s`)).join(" and ");
}

/** Whether a principal is active and, if it acted with a key, that key has not been revoked since. */
export function stillStands(principal: Principal | undefined, keyId: string | null): principal is Principal {
  return !!principal?.active && (keyId === null || principal.keys.some((key) => key.id === keyId));
}

/** A person's connected agents share their budgets, denials and memory, under this name. */
export function sharedHolder(agent: Principal | undefined): string | undefined {
  return agent?.connected ? `person:${agent.owner}` : undefined;
}

/** The roles that a person has, and has had without a break since an epoch. */
export function rolesHeldSince({ roles, roles_lost = {} }: Principal, epoch: number): string[] {
  return roles.filter((role) => !(Object.hasOwn(roles_lost, role) && Number(roles_lost[role]) > epoch));
}
