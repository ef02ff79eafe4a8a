import type { Approval } from "../../core/action/quorum.ts";
import { parseOwnJson } from "../../core/json/parse.ts";
import { isJsonObject, type Json, type JsonObject } from "../../core/json/value.ts";
import { matchesAny } from "../../core/policy/pattern.ts";
import { isRefusal, type Refusal, refuse } from "../../core/refusal.ts";
import { MAX_PACKET_BYTES } from "../../core/review/parse.ts";
import type { Review } from "../../core/review/review.ts";
import { reviewAsAuthor, sealPacket } from "../../core/review/seal.ts";
import { formatDuration, timestamp } from "../../core/time.ts";
import { type TrustedKeys, thumbprint, trustKeys } from "../../core/token/signing.ts";
import { ownIssuer } from "../../core/token/token.ts";
import { POLICY } from "../../state/directory.ts";
import { keyringOf } from "../../state/keyring.ts";
import { SYSTEM } from "../../state/ledger/gate-receipt.ts";
import type { StoredAction } from "../../state/shard/actions.ts";
import { NO_SUCH_ACTION } from "../../state/shard/approvals.ts";
import type { Dossier } from "../../state/shard/review/dossier.ts";
import { shardOf } from "../actions.ts";
import { heldActionText } from "../held-request.ts";
import { ask, type Visit } from "../visit.ts";
import { assessmentParts } from "./assessment.ts";

/** A packet holds its action up to three times, and must itself be small enough to review. */
const MAX_ACTION_LENGTH = MAX_PACKET_BYTES / 4;

function requestOf({ action, payload }: Dossier): object {
  const { upstream, method, path, query, bound } = payload?.request ?? {};
  return {
    action_id: action.id,
    requester: action.agent,
    requested_at: timestamp(action.createdAt),
    upstream,
    method,
    path,
    query,
    headers: bound,
    reason: action.reason,
    origin: action.origin,
  };
}

function approverOf({ decision }: StoredAction, { approver, roles, passkey }: Approval): object {
  const asked = roles.filter((role) => decision.requirements.some((need) => need.role === role));
  return { approver, role: asked.length === 1 ? asked[0] : asked, passkey: passkey !== null };
}

function approvalOf(
  { directory }: Visit,
  { action, approvals }: Dossier,
  approved: Json | undefined,
): object | null {
  if (action.approvedAt === null) return null;
  const { gateway } = directory.policy;
  const people = approvals.map((approval) => approverOf(action, approval));
  return {
    action: approved,
    action_hash: action.actionHash,
    ...(people.at(-1) ?? { approver: SYSTEM, role: [] }),
    other_approvers: people.slice(0, -1),
    subject: action.agent,
    issuer: ownIssuer(gateway),
    nonce: action.id,
    audience: gateway,
    issued_at: timestamp(action.approvedAt),
    not_before: timestamp(action.notBefore),
    expires_at: timestamp(action.endsAt),
    use_count: action.count,
  };
}

/** A packet before it is signed, and the statements in it whose signatures the gateway checked on arrival. */
async function assemble(
  visit: Visit,
  id: string,
): Promise<{ packet: JsonObject; checked: object[] } | Refusal> {
  const shard = shardOf(visit, id);
  const dossier = shard === null ? null : await ask(visit, shard, "readDossier", { id });
  if (!dossier) return NO_SUCH_ACTION;
  const { payload, evidence, reviewers, events, revoked, stopped } = dossier;
  const { uses, decision } = dossier.action;
  const text = payload && (await heldActionText(visit, { id, payload }));
  if (isRefusal(text)) return text;
  if (text && text.length > MAX_ACTION_LENGTH)
    return refuse(
      "too_large",
      `The action is too large for a packet, whose limit is ${MAX_ACTION_LENGTH} characters.`,
    );
  const action = text ? parseOwnJson<Json>(text) : undefined;
  const packet = {
    request: requestOf(dossier),
    action,
    ...(await assessmentParts(visit, dossier)),
    evidence,
    approval: approvalOf(visit, dossier, action),
    reviewers,
    monitoring: {
      expected_interval: decision.monitorEvery === null ? null : formatDuration(decision.monitorEvery),
      events,
    },
    now: timestamp(dossier.now),
    nonce_record: { nonce: id, uses, revoked, stopped },
  };
  // Through text, so that what is signed is what a reader will parse.
  return { packet: parseOwnJson(JSON.stringify(packet)), checked: [...evidence, ...events] };
}

export async function signedPacket(visit: Visit, id: string): Promise<{ packet: JsonObject } | Refusal> {
  const made = await assemble(visit, id);
  return isRefusal(made)
    ? made
    : { packet: sealPacket(made.packet, keyringOf(visit.env).signer, made.checked) };
}

/** What a review of the action's packet would say now. It signs nothing. */
export async function reviewAction(visit: Visit, id: string): Promise<Review | Refusal> {
  const made = await assemble(visit, id);
  return isRefusal(made) ? made : reviewAsAuthor(made.packet, keyringOf(visit.env).signer.kid, made.checked);
}

/** The gateway's own keys, and the Ed25519 keys of the issuers that may approve the packet's operation. */
export function keysTrustedFor({ env, directory }: Visit, { action }: JsonObject): TrustedKeys {
  const operation = isJsonObject(action) ? action.operation : null;
  const issuers = directory.get(POLICY).version > 0 ? directory.policy.settings.issuers : [];
  const outside = issuers
    .filter(({ operations }) => typeof operation === "string" && matchesAny(operations, operation))
    .flatMap(({ jwks }) => jwks.keys)
    .flatMap((key) => (key.crv === "Ed25519" ? [{ ...key, kid: key.kid ?? thumbprint(key) }] : []));
  return trustKeys({ keys: [...outside, ...keyringOf(env).published] });
}
