import type { HeldPayload } from "../actions/held-payloads.ts";
import type { Allowance } from "../model/action/action.ts";
import type { JsonObject } from "../model/json/value.ts";
import type { Decision } from "../model/policy/decide.ts";
import type { Refusal } from "../model/refusal.ts";
import type { TokenClaims } from "../model/token/token.ts";
import type { Assessment, CallFacts } from "./actions.ts";
import type { Continuation } from "./mcp/continuation.ts";
import type { DraftEntry } from "./refusals.ts";

/** What the agent offers as its right to make the call, as far as the Worker could check it. */
export type Claim =
  | { kind: "none" }
  | { kind: "action"; id: string; byToken: boolean }
  | ({ kind: "outside" } & Pick<TokenClaims, "iss" | "jti" | "iat" | "exp" | "nbf">)
  | Continuation
  | { kind: "faulty"; refusal: Refusal };

/** All that is needed to open a new action. The Worker sends it only when asked, as it can be large. */
export interface ActionDraft extends Allowance {
  id: string;
  actionHash: string;
  payload: HeldPayload;
  origin: JsonObject | null;
}

/** A judged call, as the Worker puts it to the agent's shard. */
export interface Admission {
  trace: DraftEntry;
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
  draft: ActionDraft | null;
}

export interface Admitted {
  kind: "admitted";
  /** The grant's count and window, with which the Worker derives the action's hash again. */
  allowance: Allowance;
  actionId: string | null;
  approvers: string[];
}

/** The shard cannot answer until the Worker has done more. */
export type Query = { kind: "recount"; count: number } | { kind: "needs_draft"; decision: Decision };
