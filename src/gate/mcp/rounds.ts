import { Buffer } from "node:buffer";
import type { Allowance } from "../../core/action/action.ts";
import { hashJson } from "../../core/hash.ts";
import { isJsonObject, type Json, type JsonObject } from "../../core/json/value.ts";
import { ROUND_ISSUER } from "../../core/mcp/protocol.ts";
import type { Decision } from "../../core/policy/decide.ts";
import type { Upstream } from "../../core/policy/upstream.ts";
import { type Refusal, refuse } from "../../core/refusal.ts";
import { MINUTE } from "../../core/time.ts";
import { protocolFault } from "../../protocols/mcp/faults.ts";
import { APPROVERS_FALL_SHORT } from "../../state/shard/action-status.ts";
import type { Pass } from "../admit.ts";
import type { Claimed } from "../claim.ts";
import { type Judged, type Judging, judgeCall } from "../judge.ts";
import type { Visit } from "../visit.ts";
import { seal, unseal } from "./seal.ts";

/** A person may be filling in a form. */
const ANSWER_WITHIN = 15 * MINUTE;

/** The gateway asked the client to send a waiting call again. */
interface Waiting {
  kind: "waiting";
  actionId: string;
  rounds: number;
}

/** The upstream asked for input in the middle of an admitted call. */
export interface Asked {
  kind: "asked";
  digest: string;
  shapeHash: string;
  receiptId: string;
  actionId: string | null;
  allowance: Allowance;
  approvers: string[];
  demands: string;
  epoch: number;
  endsAt: number;
  /** The keys of its input requests. */
  questions: string[];
  upstreamState: Json | undefined;
}

export type RoundState = Waiting | Asked;

export function sealState(visit: Visit, upstream: Upstream, state: RoundState): string {
  return seal(visit, upstream, "state", Buffer.from(JSON.stringify(state)).toString("base64url"));
}

export function openState(visit: Visit, upstream: Upstream, sealed: Json): RoundState | Refusal {
  const text = typeof sealed === "string" ? unseal(visit, upstream, "state", sealed) : null;
  return text === null
    ? protocolFault("invalidParams", "The requestState is not one that the gateway gave to this agent.", {
        status: 200,
      })
    : JSON.parse(Buffer.from(text, "base64url").toString());
}

function demandsOf({ requirements, reviewers }: Decision): string {
  return hashJson({ requirements, reviewers });
}

/** An `input_required` result whose state is the one key to the call's next round. */
export function withNextRound(
  visit: Visit,
  upstream: Upstream,
  pass: Pass,
  asked: Asked | null,
  result: JsonObject,
): JsonObject {
  const { allowance, receiptId, actionId, judged } = pass;
  const next: Asked = {
    kind: "asked",
    digest: judged.description.digest,
    shapeHash: judged.shape.hash(),
    receiptId,
    actionId,
    allowance,
    approvers: asked?.approvers ?? pass.approvers,
    demands: asked?.demands ?? demandsOf(judged.decision),
    epoch: visit.directory.epoch,
    endsAt: Math.min(visit.clock.now() + ANSWER_WITHIN, allowance.expiresAt),
    questions: isJsonObject(result.inputRequests) ? Object.keys(result.inputRequests) : [],
    upstreamState: result.requestState,
  };
  return { ...result, requestState: sealState(visit, upstream, next) };
}

/** Why the first round's grant no longer holds. The shard confirms that the epoch is this one. */
function lapse(
  { directory, caller }: Visit,
  upstream: string,
  { description, decision, shape }: Judged,
  asked: Asked,
): Refusal | null {
  if (description.digest !== asked.digest)
    return refuse("digest_mismatch", "The requestState belongs to another call. It has not been spent.");
  const voidings = directory.voidingsCovering({ agent: caller.id, upstream, subjects: description.subjects });
  let cause = voidings.find(({ epoch }) => epoch > asked.epoch)?.cause;
  if (asked.approvers.some((id) => !directory.principals.get(id)?.active)) cause ??= APPROVERS_FALL_SHORT;
  if (shape.hash() !== asked.shapeHash) cause ??= "the policy now reads it as a different action";
  if (decision.decision === "REQUIRE_APPROVAL" && demandsOf(decision) !== asked.demands)
    cause ??= "the rules now ask for another approval";
  return cause ? refuse("token_void", `The call cannot go on because ${cause}.`) : null;
}

export function claimOfRound(visit: Visit, judging: Judging, asked: Asked): Claimed {
  const { allowance, actionId, endsAt } = asked;
  const judged = judgeCall(judging, allowance.count);
  const nonce = { iss: ROUND_ISSUER, jti: asked.receiptId };
  const refusal = lapse(visit, judging.upstream, judged, asked);
  if (refusal) return { judged, token: nonce, claim: { kind: "faulty", refusal } };
  return {
    judged,
    allowance,
    token: { ...nonce, action_id: actionId },
    claim: { kind: "continuation", ...nonce, endsAt, actionId },
  };
}
