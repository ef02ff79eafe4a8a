import { signInSettings } from "../../../app/sign-in.ts";
import type { Change } from "../../../kernel/control/change.ts";
import { revokeKey } from "../../../kernel/control/principals.ts";
import type { ControlScope } from "../../../kernel/control/scope.ts";
import { inactivity } from "../../../kernel/identify.ts";
import { hasAccess, PEOPLE, RESPONDERS } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { quoted } from "../../../kernel/model/text.ts";
import { MINUTE, timestamp } from "../../../kernel/model/time.ts";
import type { Ticket } from "../../../kernel/model/token/ticket.ts";
import { documents, type Schema } from "../../../kernel/runtime/sql.ts";
import { CONNECTION_ENDED, connectionEnd, connectionIdentity } from "../standing.ts";
import type { ConnectionRef } from "../tokens.ts";

/** How long a replaced refresh token still gives its successor: for two refreshes at once, or a lost reply. */
const ROTATION_GRACE = MINUTE;

// Whether a connection stands is up to its key record. A row only describes it, and goes when it would expire.
export const hostConnectionsSchema: Schema = {
  name: "oauth_connections",
  steps: [
    "CREATE TABLE host_connections (id TEXT PRIMARY KEY, person TEXT NOT NULL, ends_at INTEGER NOT NULL, doc TEXT NOT NULL)",
    "CREATE INDEX host_connections_by_person ON host_connections (person)",
    "CREATE INDEX host_connections_by_end ON host_connections (ends_at)",
  ],
};

/** What a pair of tokens is made from. */
export interface Renewal {
  connection: ConnectionRef;
  /** The epoch that added its key record. */
  epoch: number;
  /** Of the current refresh token. */
  generation: number;
  endsAt: number;
}

interface StoredConnection extends Renewal {
  person: string;
  host: string;
  refreshedAt: number;
}

export interface ConnectionRecord {
  id: string;
  agent: string;
  host: string;
  resource: string;
  connected_at: string;
  refreshed_at: string;
  expires_at: string;
}

export function storeConnection({ sql, clock }: ControlScope, stored: StoredConnection): void {
  const { connection, person, endsAt } = stored;
  sql.run("DELETE FROM host_connections WHERE ends_at <= ?", clock.now());
  const row = [connection.keyId, person, endsAt, JSON.stringify(stored)];
  sql.run("INSERT OR REPLACE INTO host_connections VALUES (?, ?, ?, ?)", ...row);
}

function findConnection({ sql }: ControlScope, id: string): StoredConnection | undefined {
  return documents<StoredConnection>(sql, "SELECT doc FROM host_connections WHERE id = ?", id)[0];
}

export function rotateRefreshToken(control: ControlScope, token: Ticket<"refresh">): Renewal | Refusal {
  const now = control.clock.now();
  const stored = findConnection(control, token.keyId);
  // A later connection may have the id of the one that this token is from.
  if (stored?.endsAt !== token.expiresAt) return CONNECTION_ENDED;
  const identity = connectionIdentity(control.snapshot, stored.connection);
  const refusal = isRefusal(identity) ? identity : inactivity(identity, now);
  if (refusal) return refusal;
  if (token.generation === stored.generation) {
    const rotated = { ...stored, generation: stored.generation + 1, refreshedAt: now };
    control.commit(() => storeConnection(control, rotated));
    return rotated;
  }
  return token.generation === stored.generation - 1 && now - stored.refreshedAt < ROTATION_GRACE
    ? stored
    : refuse("forbidden", "This refresh token has been replaced.");
}

/** A person's connections that have neither ended nor expired, newest first. */
export function listConnections(
  { sql, snapshot, clock }: ControlScope,
  { person }: { person: string },
): ConnectionRecord[] {
  const terms = signInSettings(snapshot)?.agents;
  return documents<StoredConnection>(sql, "SELECT doc FROM host_connections WHERE person = ?", person)
    .sort((one, other) => other.epoch - one.epoch)
    .flatMap(({ connection: { agent, keyId, resource }, host, refreshedAt }) => {
      const principal = snapshot.principals.get(agent);
      const key = principal?.active && principal.keys.find(({ id }) => id === keyId);
      if (!key || connectionEnd(key, terms) <= clock.now()) return [];
      return {
        id: keyId,
        agent,
        host,
        resource,
        connected_at: key.created_at,
        refreshed_at: timestamp(refreshedAt),
        expires_at: timestamp(connectionEnd(key, terms)),
      };
    });
}

/** For its person, for admin and security, and with no actor for the host that holds its token. */
export const endConnection: Change<{ id: string }, null> = {
  operation: "gate.connection.end",
  access: PEOPLE,
  plan(control, proposal) {
    const { input, by } = proposal;
    const stored = findConnection(control, input.id);
    const actor = control.snapshot.principals.get(by);
    if (!stored || (actor && actor.id !== stored.person && !hasAccess(actor, RESPONDERS)))
      return refuse("not_found", `You have no connection ${quoted(input.id)}.`);
    return revokeKey.plan(control, { ...proposal, input: { id: stored.connection.agent, key_id: input.id } });
  },
};
