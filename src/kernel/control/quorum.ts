import { gateReceipt, SYSTEM } from "../ledger/gate-receipt.ts";
import { hashJson } from "../model/hash.ts";
import { newHomedId } from "../model/ids.ts";
import type { JsonObject } from "../model/json/value.ts";
import type { ReceiptApproval } from "../model/ledger/receipt.ts";
import { ADMINS, hasAccess, stillStands } from "../model/principal.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import { DAY, timestamp } from "../model/time.ts";
import { documents, type Schema } from "../runtime/sql.ts";
import type { Publication } from "./published.ts";
import type { Actor, ControlScope } from "./scope.ts";
import { type ControlSnapshot, POLICY, setting } from "./snapshot.ts";

const WAITS_FOR = DAY;
const MAX_WAITING = 100;

export const quorumSchema: Schema = {
  name: "quorum",
  steps: [
    "CREATE TABLE waiting_changes (id TEXT PRIMARY KEY, hash TEXT NOT NULL UNIQUE, expires_at INTEGER NOT NULL, doc TEXT NOT NULL)",
  ],
};

/** `inForce` stays on when admins are deactivated, or one admin could remove the other and then act alone. */
export const QUORUM = setting("quorum", { wanted: 1, inForce: 1 });

export interface WaitingChange {
  id: string;
  operation: string;
  input: unknown;
  details: JsonObject;
  /** The version of the policy when it was asked for. It lapses when that changes. */
  policyVersion: number;
  /** The first is the requester. */
  consents: (Actor & { at: number })[];
  needs: number;
  expiresAt: number;
}

export function countAdmins(snapshot: ControlSnapshot): number {
  return [...snapshot.principals.values()].filter((principal) => hasAccess(principal, ADMINS)).length;
}

export function publishQuorum(
  snapshot: ControlSnapshot,
  publication: Publication,
  wanted: number,
  admins: number,
): void {
  const inForce = admins >= wanted ? wanted : Math.min(wanted, snapshot.get(QUORUM).inForce);
  publication.set(QUORUM, { wanted, inForce });
}

export function waitingChanges({ sql, clock, snapshot }: ControlScope): WaitingChange[] {
  const all = documents<WaitingChange>(
    sql,
    "SELECT doc FROM waiting_changes WHERE expires_at > ? ORDER BY id",
    clock.now(),
  );
  return all.filter(({ policyVersion }) => policyVersion === snapshot.get(POLICY).version);
}

export function dropWaitingChange({ sql }: ControlScope, id: string): void {
  sql.run("DELETE FROM waiting_changes WHERE id = ?", id);
}

/** How many more admins must agree. Someone from security may ask for a release, but the others must be admins. */
export function missingConsents(
  { principals }: ControlSnapshot,
  { consents, needs }: Pick<WaitingChange, "consents" | "needs">,
): number {
  const standing = consents.filter(({ id, keyId }) => stillStands(principals.get(id), keyId));
  const admins = standing.filter(({ id }) => principals.get(id)?.roles.includes("admin"));
  return Math.max(0, needs - standing.length, needs - 1 - admins.length);
}

export interface QuorumRequest {
  operation: string;
  input: unknown;
  identity: string | undefined;
  details: JsonObject;
  /** Null when the gateway puts the change before the admins, and nobody has consented yet. */
  actor: Actor | null;
  /** Records the consent, but leaves the change to be collected by a repeat of the request. */
  mustWait: boolean;
}

/** Counts the actor's consent. Returns the approvals once there are enough, else the refusal that says to wait. */
export function gatherQuorum(control: ControlScope, request: QuorumRequest): ReceiptApproval[] | Refusal {
  const { sql, snapshot, clock } = control;
  const needs = snapshot.get(QUORUM).inForce;
  if (needs <= 1) return [];
  const { operation, input, details, actor } = request;
  const now = clock.now();
  const policyVersion = snapshot.get(POLICY).version;
  const hash = hashJson({ operation, change: request.identity ?? input, policyVersion });
  sql.run("DELETE FROM waiting_changes WHERE expires_at <= ?", now);
  const [earlier] = documents<WaitingChange>(sql, "SELECT doc FROM waiting_changes WHERE hash = ?", hash);
  if (!earlier && waitingChanges(control).length >= MAX_WAITING) {
    return refuse(
      "rate_limited",
      `${MAX_WAITING} changes are waiting already. Approve or withdraw some first.`,
    );
  }

  const change = earlier ?? {
    id: newHomedId("chg", "control"),
    operation,
    input,
    details,
    policyVersion,
    consents: [],
    needs,
    expiresAt: now + WAITS_FOR,
  };
  change.consents = change.consents.filter(({ id, keyId }) =>
    stillStands(snapshot.principals.get(id), keyId),
  );
  const isNew = actor && !change.consents.some(({ id }) => id === actor.id);
  if (isNew) change.consents.push({ ...actor, at: now });
  const approvals = change.consents.map(({ id, at }) => ({
    approver: id,
    roles: snapshot.principals.get(id)?.roles ?? [],
    approved_at: timestamp(at),
    passkey: null,
  }));
  const missing = missingConsents(snapshot, { consents: change.consents, needs });
  if (missing <= 0 && !request.mustWait) {
    dropWaitingChange(control, change.id);
    return approvals;
  }

  sql.run(
    "INSERT OR REPLACE INTO waiting_changes VALUES (?, ?, ?, ?)",
    change.id,
    hash,
    change.expiresAt,
    JSON.stringify(change),
  );
  const requester = actor?.id ?? SYSTEM;
  const event = { home: "control", now, requester, operation: "gate.change.consent" } as const;
  const receipt = isNew
    ? control.ledger.append(
        gateReceipt(event, { details: { change_id: change.id, change: operation, ...details } }),
      )
    : null;
  const detail =
    missing > 0
      ? `The change needs ${missing} more admin${missing > 1 ? "s" : ""}, who can run: countersign changes approve ${change.id}`
      : "The change is approved. Its requester now sends the same request again to receive the key.";
  return refuse("approval_pending", detail, {
    receiptId: receipt?.id,
    facts: { change_id: change.id, missing },
  });
}
