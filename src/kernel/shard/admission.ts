import type { HeldPayload } from "../actions/held-payloads.ts";
import type { Collection } from "../call.ts";
import type { Allowance, Description } from "../model/action/action.ts";
import { parseOwnJson } from "../model/json/parse.ts";
import type { JsonObject } from "../model/json/value.ts";
import type { BudgetMark } from "../model/ledger/notes.ts";
import type { ReceiptDraft } from "../model/ledger/receipt.ts";
import type { CallOutcome } from "../model/outcome.ts";
import { type Decision, decide, withinMaxExecutions } from "../model/policy/decide.ts";
import type { Policy } from "../model/policy/policy.ts";
import type { Refusal } from "../model/refusal.ts";
import type { TokenClaims } from "../model/token/token.ts";
import type { Assessment, CallFacts } from "./actions.ts";
import type { GrantBasis } from "./grant-check.ts";
import type { Nonce } from "./nonces.ts";
import type { DraftEntry } from "./refusals.ts";

/** What the agent offers as its right to make the call, as far as the Worker could check it. */
export type Claim =
  | { kind: "none" }
  | { kind: "action"; id: string; byToken: boolean; withdrawals?: number }
  | { kind: "reply"; id: string; purpose: Collection }
  | ({ kind: "outside" } & Pick<TokenClaims, "iss" | "jti" | "iat" | "exp" | "nbf">)
  | Continuation
  | { kind: "faulty"; refusal: Refusal };

/** The next round of an admitted call, for which its upstream asked. The nonce names the round before. */
export interface Continuation extends Nonce {
  kind: "continuation";
  digest: string;
  endsAt: number;
  allowance: Allowance;
  actionId: string | null;
  basis: GrantBasis;
}

/** Lets the shard decide for the count of an action that only it knows of. */
export interface RuleInputs {
  /** As JSON, whose exact numbers do not cross a Durable Object call. */
  subjects: string;
  /** The action's shape when each subject is the one that decides. */
  shapeHashes: string[];
}

/** All that is needed to open a new action. */
export interface ActionDraft extends Allowance {
  id: string;
  actionHash: string;
  payload: HeldPayload;
  bytes: number;
}

/** A judged call, as the Worker puts it to the agent's shard. */
export interface Admission {
  entry: DraftEntry;
  call: CallFacts;
  keyId: string | null;
  decision: Decision;
  assessment: Assessment;
  /** The count that the decision was made for, and the window of the action as described. */
  allowance: Allowance;
  claim: Claim;
  intent: string | null;
  requestedWindow: string;
  idempotencyKey: string | null;
  /** As the agent addressed it, for links in a reply that the gateway fetches by itself. */
  gatewayOrigin: string;
  byGateway: boolean;
  /** Which lists the decision read, and how they stood. */
  memoryRead?: { names: string[]; version: string };
  /** The shared budgets that it goes over. They are kept elsewhere, and have been asked already. */
  sharedExceeded?: string[];
  sharedMarks?: BudgetMark[];
  /** Whether the Worker would wait for an earlier attempt that is still running. */
  patient: boolean;
  origin: JsonObject | null;
  /** For an action that is granted at once, and for one that is not. Their windows differ. */
  drafts: { allowed?: ActionDraft; held?: ActionDraft };
  ruleInputs: RuleInputs | null;
  /** Its digests under the names that its upstream had before, by which a denial may be kept. */
  formerDigests: string[];
}

export interface Admitted {
  kind: "admitted";
  /** The session that it runs in, which for a stored action need not be the caller's. */
  session?: string;
  /** The grant's count and window, with which the Worker derives the action's hash again. */
  allowance: Allowance;
  actionId: string | null;
  /** Which of the call's subjects names the action. */
  subject: number;
  basis: GrantBasis;
  /** Whether a retry can find it. It then has its reply kept, and says every few seconds that it is still running. */
  isRetriable: boolean;
  /** It goes out under the grant and the budgets of an earlier attempt. */
  isResend?: true;
  /** Whether a repeat of this very request would be sent again if its outcome is unknown. */
  isResendable: boolean;
  /** The `Idempotency-Key` to send, where that is not the request's own. */
  key?: string;
  /** What became of the attempt that it repeats. */
  earlier?: CallOutcome;
}

/** A repeat is answered with what an earlier attempt got. */
export interface Replay {
  kind: "replay";
  receiptId: string;
  /** Null when it is in R2. */
  sealed: Uint8Array | null;
  /** The answer if the reply cannot be opened after all. */
  otherwise: Refusal;
}

/** An earlier attempt is running, or an action is about to. Nothing has been recorded. */
export interface StillRunning {
  kind: "running";
  id: string;
}

/** The memory that the decision read has changed, or may be about to. Nothing has been recorded. */
export interface Outdated {
  kind: "outdated";
}

export type AdmissionAnswer = Admitted | Replay | StillRunning | Outdated | Refusal;

/** What a receipt says of a decision. Its details are what was decided but not enforced. */
export function decisionFacts({ decision, rules, risk, shadow, observed }: Decision): Partial<ReceiptDraft> {
  const hasShadow = Object.keys(shadow).length > 0;
  const details =
    hasShadow || observed ? { ...(hasShadow && { shadow }), ...(observed && { observed }) } : null;
  return { policy_decision: decision, rules, risk_score: risk.score, risk_level: risk.level, details };
}

/** The call as it is judged for a grant of that many executions: rules and risk see the amount times the count. */
export function atCount(policy: Policy, admission: Admission, count: number): Admission {
  const {
    entry,
    call,
    ruleInputs,
    assessment: { agent, at },
    allowance,
  } = admission;
  if (count === allowance.count) return admission;
  const subjects = ruleInputs && parseOwnJson<Description["subjects"]>(ruleInputs.subjects);
  const decision = subjects
    ? decide(policy, call.upstream, subjects, { agent, count, now: at })
    : withinMaxExecutions(admission.decision, count);
  const lead = call.subjects[decision.subject];
  return {
    ...admission,
    decision,
    allowance: { ...allowance, count },
    call: { ...call, shapeHash: ruleInputs?.shapeHashes[decision.subject] ?? call.shapeHash },
    entry: {
      ...entry,
      receipt: {
        ...entry.receipt,
        ...decisionFacts(decision),
        operation: lead?.operation,
        operation_type: lead?.type,
      },
    },
  };
}
