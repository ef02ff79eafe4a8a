import type { UpstreamRequest } from "./model/action/action.ts";
import { hashBytes } from "./model/hash.ts";
import type { JsonObject } from "./model/json/value.ts";
import { type Refusal, refuse } from "./model/refusal.ts";
import { quoted } from "./model/text.ts";
import { preferredWait } from "./protocols/http/headers.ts";
import type { McpEnvelope } from "./protocols/mcp/protocol.ts";
import type { Continuation } from "./shard/admission.ts";

export const IDEMPOTENCY_HEADER = "idempotency-key";
export const MAX_REASON_LENGTH = 2000;

/** What an agent says about a call, apart from the request itself. */
export interface CallMarks {
  token: string | null;
  reason: string | null;
  /** Keeps equal calls apart. */
  intent: string | null;
  workId: string | null;
  /** How long to hold the call for an approval, in milliseconds. */
  wait: number;
  run?: "on_approval";
}

/**
 * Why a stored reply is wanted. Requests about a task get no receipt. No kill stops a "cancel", whose reply
 * only tells the gateway which task to cancel.
 */
export type Collection = "reply" | "poll" | "cancel";

export interface Call extends CallMarks {
  request: UpstreamRequest;
  /** The approved action that it is to run under, when that is known without a token. */
  actionId?: string;
  /** It asks only for the stored reply of that action, and is never sent. */
  collects?: Collection;
  wasHeld?: boolean;
  /** The gateway makes it, for an action that runs on approval. */
  byGateway?: true;
  /** The conversation that led to it, kept with a new action. */
  origin?: JsonObject;
  /** Set when it is a further round of a call that was admitted. */
  continues?: Continuation;
  /** Set when it comes from an MCP client, and not from a stored action. */
  mcp?: McpEnvelope;
}

export const NO_MARKS: CallMarks = { token: null, reason: null, intent: null, workId: null, wait: 0 };

/** Text that is only ever compared, in a form that is short enough to store. */
export function comparable(text: string | null | undefined): string | null {
  return text && text.length > 200 ? hashBytes(text) : text || null;
}

export function readMarks(headers: Headers): CallMarks | Refusal {
  const reason = headers.get("countersign-reason") || null;
  if (reason && reason.length > MAX_REASON_LENGTH) {
    return refuse("bad_request", `Countersign-Reason is longer than ${MAX_REASON_LENGTH} characters.`);
  }
  const workId = headers.get("countersign-work") || null;
  if (workId && !/^[\w-]{1,100}$/.test(workId))
    return refuse("bad_request", "Countersign-Work is not a work's id.");
  const run = headers.get("countersign-run");
  if (run !== null && !/^on[-_]approval$/i.test(run))
    return refuse("bad_request", `Countersign-Run is ${quoted(run)}, and can only be "on-approval".`);
  const intent = comparable(headers.get("countersign-intent"));
  return {
    token: headers.get("countersign-token"),
    reason,
    intent,
    workId,
    wait: preferredWait(headers),
    ...(run && { run: "on_approval" }),
  };
}

/** The action that a call without a token says it is to run under. */
export function namedAction({ token }: CallMarks, headers: Headers): string | undefined {
  return (token === null && comparable(headers.get("countersign-action"))) || undefined;
}

export function idempotencyKeyOf({ request: { passed, bound } }: Call): string | null {
  return comparable(passed[IDEMPOTENCY_HEADER] ?? bound[IDEMPOTENCY_HEADER]);
}
