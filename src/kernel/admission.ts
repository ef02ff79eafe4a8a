import { holdPayload } from "./actions/held-payloads.ts";
import { type Call, comparable } from "./call.ts";
import type { Claimed } from "./claim.ts";
import type { CallerContext } from "./context.ts";
import { allowanceOf, type Judged, type RequestedWindow } from "./judge.ts";
import type { Allowance } from "./model/action/action.ts";
import { newHomedId } from "./model/ids.ts";
import type { JsonObject } from "./model/json/value.ts";
import type { Decision } from "./model/policy/decide.ts";
import { receiptDraft } from "./refusals.ts";
import type { ActionDraft, Admission } from "./shard/admission.ts";
import { MAX_KEPT_ACTION_LENGTH } from "./shard/open-action.ts";

/** What was decided but not enforced. */
function unenforced({ shadow, observed }: Decision): JsonObject | null {
  const hasShadow = Object.keys(shadow).length > 0;
  return hasShadow || observed ? { ...(hasShadow && { shadow }), ...(observed && { observed }) } : null;
}

/** Puts a judged call into the form that the agent's shard takes. */
export function admissionOf(
  context: CallerContext,
  call: Call,
  claimed: Claimed,
  window: RequestedWindow = {},
): Admission {
  const { judged, claim, token } = claimed;
  const { description, decision, assessment, shape } = judged;
  const { operation, type, target, amount, summary, facts } = judged.subject;
  const { upstream, method, path, query, bound, passed } = call.request;
  const allowance = claimed.allowance ?? allowanceOf(judged, decision, window);
  const action = shape.seal(allowance);
  const subjects = description.subjects.map(({ operation, type, target, amount }) => ({
    operation,
    type,
    target,
    amount,
  }));
  const { digest } = description;
  return {
    trace: {
      receipt: {
        ...receiptDraft(context),
        ...token,
        operation,
        operation_type: type,
        policy_decision: decision.decision,
        rules: decision.rules,
        risk_score: decision.risk.score,
        risk_level: decision.risk.level,
        action_hash: action.hash,
        request_digest: digest,
        work_id: call.workId,
        details: unenforced(decision),
      },
      actionText: action.text.length <= MAX_KEPT_ACTION_LENGTH ? action.text : null,
      notes: {
        request: { upstream, method, path, query, bound },
        subjects,
        unreadable: facts.unreadable ?? undefined,
        target,
        amount,
        summary,
        agent: assessment.agent,
        reason: call.reason,
      },
    },
    call: {
      agent: context.caller.id,
      upstream,
      subjects,
      operation,
      target,
      amount,
      summary,
      digest,
      shapeHash: shape.hash(),
    },
    keyId: context.key?.id ?? null,
    decision,
    assessment,
    allowance,
    claim,
    intent: call.intent,
    requestedWindow: `${window.notBefore ?? ""}/${window.expiresAt ?? ""}`,
    idempotencyKey: comparable(passed["idempotency-key"] ?? bound["idempotency-key"]),
    draft: null,
  };
}

/** Everything that a shard needs to open a new action, with a large request put in R2 first. */
export async function draftOf(
  { env, caller }: CallerContext,
  call: Call,
  { shape }: Judged,
  allowance: Allowance,
): Promise<ActionDraft> {
  const id = newHomedId("act", caller.shard);
  const { text, hash } = shape.seal(allowance);
  const payload = await holdPayload(env, id, call.request, text);
  return { ...allowance, id, actionHash: hash, payload, origin: call.origin ?? null };
}
