import { type HostSettings, signInSettings } from "../../app/sign-in.ts";
import type { ControlSnapshot } from "../../kernel/control/snapshot.ts";
import type { KeyRecord, Principal } from "../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { timestamp } from "../../kernel/model/time.ts";
import type { Admission } from "../../kernel/shard/admission.ts";
import type { LeasedShard } from "../../kernel/shard/scope.ts";
import type { ConnectionRef } from "./tokens.ts";

export const CONNECTION_ENDED = refuse("unknown_caller", "This connection has ended. Connect again.");

/** The policy's terms, if it lets the holder of these roles connect a host. */
export function hostTerms(snapshot: ControlSnapshot, { roles }: Principal): HostSettings | Refusal {
  const terms = signInSettings(snapshot)?.agents;
  if (!terms)
    return refuse("forbidden", "This gateway's policy has no sign_in.agents, so no host can connect.");
  return terms.for_roles.some((role) => roles.includes(role))
    ? terms
    : refuse("forbidden", `Connecting a host is for people with the role ${terms.for_roles.join(" or ")}.`);
}

/** A shorter `reauthenticate` holds for existing connections too. A longer one extends none. */
export function connectionEnd(key: KeyRecord, terms: HostSettings | undefined): number {
  const asIssued = Date.parse(key.expires_at ?? key.created_at);
  return terms ? Math.min(asIssued, Date.parse(key.created_at) + terms.reauthenticate) : asIssued;
}

/** A run on approval presents no token, so admission asks again whether its person may still connect a host. */
export function checkConnectedAgent({ snapshot }: LeasedShard, { call }: Admission): Refusal | null {
  const agent = snapshot.principals.get(call.agent);
  const terms = agent?.connected ? hostTerms(snapshot, agent) : null;
  return isRefusal(terms) ? terms : null;
}

/** Whom a connection acts as under this snapshot. The caller checks that it is active and has not expired. */
export function connectionIdentity(
  snapshot: ControlSnapshot,
  { agent, keyId }: ConnectionRef,
): { caller: Principal; key: KeyRecord } | Refusal {
  const caller = snapshot.principals.get(agent);
  const key = caller?.keys.find(({ id }) => id === keyId);
  if (!caller || !key) return CONNECTION_ENDED;
  const terms = hostTerms(snapshot, caller);
  if (isRefusal(terms)) return refuse("unknown_caller", terms.detail);
  return { caller, key: { ...key, expires_at: timestamp(connectionEnd(key, terms)) } };
}
