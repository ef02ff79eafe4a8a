import { shardOf } from "../../kernel/actions/find.ts";
import { heldActionText } from "../../kernel/actions/held-request.ts";
import { ask, type CallerContext } from "../../kernel/context.ts";
import { POLICY } from "../../kernel/control/snapshot.ts";
import { SYSTEM } from "../../kernel/ledger/gate-receipt.ts";
import type { Approval } from "../../kernel/model/action/quorum.ts";
import { parseOwnJson } from "../../kernel/model/json/parse.ts";
import { isJsonObject, type Json, type JsonObject } from "../../kernel/model/json/value.ts";
import { matchesAny } from "../../kernel/model/policy/pattern.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { formatDuration, timestamp } from "../../kernel/model/time.ts";
import { type TrustedKeys, thumbprint, trustKeys } from "../../kernel/model/token/signing.ts";
import { ownIssuer } from "../../kernel/model/token/token.ts";
import type { StoredAction } from "../../kernel/shard/actions.ts";
import { NO_SUCH_ACTION } from "../../kernel/shard/approvals.ts";
import { maySeeAction } from "../../kernel/visibility.ts";
import { assessmentParts } from "./assessment.ts";
import { MAX_PACKET_BYTES } from "./model/parse.ts";
import type { Review } from "./model/review.ts";
import { reviewAsAuthor, sealPacket } from "./model/seal.ts";
import type { ReviewInputs } from "./shard/inputs.ts";

/** A packet holds its action up to three times, and must itself be small enough to review. */
const MAX_ACTION_LENGTH = MAX_PACKET_BYTES / 4;

function requestOf({ action, payload }: ReviewInputs): object {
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
  { snapshot }: CallerContext,
  { action, approvals }: ReviewInputs,
  approved: Json | undefined,
): object | null {
  if (action.approvedAt === null) return null;
  const { gateway } = snapshot.policy;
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
  context: CallerContext,
  id: string,
): Promise<{ packet: JsonObject; checked: object[] } | Refusal> {
  const shard = shardOf(context, id);
  const inputs = shard === null ? null : await ask(context, shard, "readReviewInputs", { id });
  if (!inputs || !maySeeAction(context.snapshot, context.caller, inputs.action)) return NO_SUCH_ACTION;
  const { payload, evidence, reviewers, events, revoked, stopped } = inputs;
  const { uses, decision } = inputs.action;
  const text = payload && (await heldActionText(context, { id, payload }));
  if (isRefusal(text)) return text;
  if (text && text.length > MAX_ACTION_LENGTH)
    return refuse(
      "too_large",
      `The action is too large for a packet, whose limit is ${MAX_ACTION_LENGTH} characters.`,
    );
  const action = text ? parseOwnJson<Json>(text) : undefined;
  const packet = {
    request: requestOf(inputs),
    action,
    ...(await assessmentParts(context, inputs)),
    evidence,
    approval: approvalOf(context, inputs, action),
    reviewers,
    monitoring: {
      expected_interval: decision.monitorEvery === null ? null : formatDuration(decision.monitorEvery),
      events,
    },
    now: timestamp(inputs.now),
    nonce_record: { nonce: id, uses, revoked, stopped },
  };
  // Through text, so that what is signed is what a reader will parse.
  return { packet: parseOwnJson(JSON.stringify(packet)), checked: [...evidence, ...events] };
}

export async function signedPacket(
  context: CallerContext,
  id: string,
): Promise<{ packet: JsonObject } | Refusal> {
  const made = await assemble(context, id);
  return isRefusal(made) ? made : { packet: sealPacket(made.packet, context.keyring().signer, made.checked) };
}

/** What a review of the action's packet would say now. It signs nothing. */
export async function reviewAction(context: CallerContext, id: string): Promise<Review | Refusal> {
  const made = await assemble(context, id);
  return isRefusal(made) ? made : reviewAsAuthor(made.packet, context.keyring().signer.kid, made.checked);
}

/** The gateway's own keys, and the Ed25519 keys of the issuers that may approve the packet's operation. */
export function keysTrustedFor({ keyring, snapshot }: CallerContext, { action }: JsonObject): TrustedKeys {
  const operation = isJsonObject(action) ? action.operation : null;
  const issuers = snapshot.get(POLICY).version > 0 ? snapshot.policy.settings.issuers : [];
  const outside = issuers
    .filter(({ operations }) => typeof operation === "string" && matchesAny(operations, operation))
    .flatMap(({ jwks }) => jwks.keys)
    .flatMap((key) => (key.crv === "Ed25519" ? [{ ...key, kid: key.kid ?? thumbprint(key) }] : []));
  return trustKeys({ keys: [...outside, ...keyring().published] });
}
