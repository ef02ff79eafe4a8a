import { Buffer } from "node:buffer";
import type { AdmittedCall } from "../../admit.ts";
import type { Claimed } from "../../claim.ts";
import type { CallerContext } from "../../context.ts";
import { type Judged, type Judging, judgeCall } from "../../judge.ts";
import type { Allowance } from "../../model/action/action.ts";
import { hashJson } from "../../model/hash.ts";
import { isJsonObject, type Json, type JsonObject } from "../../model/json/value.ts";
import { ROUND_ISSUER } from "../../model/mcp.ts";
import type { Decision } from "../../model/policy/decide.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { type Refusal, refuse } from "../../model/refusal.ts";
import { MINUTE } from "../../model/time.ts";
import { APPROVERS_FALL_SHORT } from "../../shard/action-status.ts";
import { protocolFault } from "./faults.ts";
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
export interface InputRound {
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

export type RoundState = Waiting | InputRound;

export function sealState(context: CallerContext, upstream: Upstream, state: RoundState): string {
  return seal(context, upstream, "state", Buffer.from(JSON.stringify(state)).toString("base64url"));
}

export function openState(context: CallerContext, upstream: Upstream, sealed: Json): RoundState | Refusal {
  const text = typeof sealed === "string" ? unseal(context, upstream, "state", sealed) : null;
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
  context: CallerContext,
  upstream: Upstream,
  pass: AdmittedCall,
  asked: InputRound | null,
  result: JsonObject,
): JsonObject {
  const { allowance, receiptId, actionId, judged } = pass;
  const next: InputRound = {
    kind: "asked",
    digest: judged.description.digest,
    shapeHash: judged.shape.hash(),
    receiptId,
    actionId,
    allowance,
    approvers: asked?.approvers ?? pass.approvers,
    demands: asked?.demands ?? demandsOf(judged.decision),
    epoch: context.snapshot.epoch,
    endsAt: Math.min(context.clock.now() + ANSWER_WITHIN, allowance.expiresAt),
    questions: isJsonObject(result.inputRequests) ? Object.keys(result.inputRequests) : [],
    upstreamState: result.requestState,
  };
  return { ...result, requestState: sealState(context, upstream, next) };
}

/** Why the first round's grant no longer holds. The shard confirms that the epoch is this one. */
function lapse(
  { snapshot, caller }: CallerContext,
  upstream: string,
  { description, decision, shape }: Judged,
  asked: InputRound,
): Refusal | null {
  if (description.digest !== asked.digest)
    return refuse("digest_mismatch", "The requestState belongs to another call. It has not been spent.");
  const voidings = snapshot.voidingsCovering({ agent: caller.id, upstream, subjects: description.subjects });
  let cause = voidings.find(({ epoch }) => epoch > asked.epoch)?.cause;
  if (asked.approvers.some((id) => !snapshot.principals.get(id)?.active)) cause ??= APPROVERS_FALL_SHORT;
  if (shape.hash() !== asked.shapeHash) cause ??= "the policy now reads it as a different action";
  if (decision.decision === "REQUIRE_APPROVAL" && demandsOf(decision) !== asked.demands)
    cause ??= "the rules now ask for another approval";
  return cause ? refuse("token_void", `The call cannot go on because ${cause}.`) : null;
}

export function claimOfRound(context: CallerContext, judging: Judging, asked: InputRound): Claimed {
  const { allowance, actionId, endsAt } = asked;
  const judged = judgeCall(judging, allowance.count);
  const nonce = { iss: ROUND_ISSUER, jti: asked.receiptId };
  const refusal = lapse(context, judging.upstream, judged, asked);
  if (refusal) return { judged, token: nonce, claim: { kind: "faulty", refusal } };
  return {
    judged,
    allowance,
    token: { ...nonce, action_id: actionId },
    claim: { kind: "continuation", ...nonce, endsAt, actionId },
  };
}
