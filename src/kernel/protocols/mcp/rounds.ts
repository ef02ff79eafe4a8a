import { Buffer } from "node:buffer";
import type { AdmittedCall } from "../../admit.ts";
import type { CallerContext } from "../../context.ts";
import { isJsonObject, type Json, type JsonObject } from "../../model/json/value.ts";
import { ROUND_ISSUER } from "../../model/mcp.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import type { Refusal } from "../../model/refusal.ts";
import { MINUTE } from "../../model/time.ts";
import type { Continuation } from "../../shard/admission.ts";
import { protocolFault } from "./faults.ts";
import type { RpcAsker } from "./refusal-reply.ts";
import type { McpUpstream } from "./request.ts";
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
  continuation: Continuation;
  /** The keys of its input requests. */
  questions: string[];
  upstreamState: Json | undefined;
}

type RoundState = Waiting | InputRound;

function sealState(context: CallerContext, upstream: Upstream, state: RoundState): string {
  return seal(context, upstream, "state", Buffer.from(JSON.stringify(state)).toString("base64url"));
}

export function openState(context: CallerContext, upstream: Upstream, sealed: Json): RoundState | Refusal {
  const text = typeof sealed === "string" ? unseal(context, upstream, "state", sealed) : null;
  const state: RoundState | null =
    text === null ? null : JSON.parse(Buffer.from(text, "base64url").toString());
  // Release 0.1.0 sealed a round without its grant, which could not be checked.
  if (state && (state.kind === "waiting" || state.continuation)) return state;
  return protocolFault("invalidParams", "The requestState is not one that the gateway gave to this agent.", {
    status: 200,
  });
}

/** Gives the state with which a stateless client asks again for a waiting call, unless it has waited enough. */
export function nextWait(
  context: CallerContext,
  upstream: McpUpstream,
  rounds: number,
): RpcAsker["keepWaiting"] {
  const { hold, hold_rounds } = upstream.settings;
  if (!hold || rounds > hold_rounds) return undefined;
  return (actionId) => sealState(context, upstream, { kind: "waiting", actionId, rounds });
}

/** An `input_required` result whose state is the one key to the call's next round. */
export function withNextRound(context: CallerContext, call: AdmittedCall, result: JsonObject): JsonObject {
  const { allowance, actionId, basis } = call.admitted;
  const endsAt = Math.min(context.clock.now() + ANSWER_WITHIN, allowance.expiresAt);
  const round: InputRound = {
    kind: "asked",
    continuation: {
      kind: "continuation",
      iss: ROUND_ISSUER,
      jti: call.receiptId,
      digest: call.description.digest,
      endsAt,
      allowance,
      actionId,
      basis,
    },
    questions: isJsonObject(result.inputRequests) ? Object.keys(result.inputRequests) : [],
    upstreamState: result.requestState,
  };
  return { ...result, requestState: sealState(context, call.upstream, round) };
}
