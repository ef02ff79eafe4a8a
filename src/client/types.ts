/** A request as it would be sent to the upstream. */
export interface ProposedRequest {
  upstream: string;
  method: string;
  /** Below the upstream's URL. */
  path: string;
  query?: string | Record<string, string>;
  headers?: Record<string, string>;
  /** Its exact bytes are what is approved. */
  body?: string | Uint8Array;
  /** In place of `body`: sent as `application/json`. */
  json?: unknown;
}

export interface ProposalOptions {
  /** Shown to approvers as the agent's own claim. */
  reason?: string;
  /** The gateway sends it by itself once it is approved, or at once if the policy allows it. */
  run?: "on_approval";
  /** Keeps equal requests apart. */
  intent?: string;
  executionCount?: number;
  notBefore?: Date;
  expiresAt?: Date;
}

export type ActionStatus =
  "pending" | "approved" | "denied" | "blocked" | "expired" | "cancelled" | "executed";

export type ExecutionStatus = "succeeded" | "failed" | "not_executed" | "unknown";

/** What became of one attempt, as its receipt says. */
export interface Outcome {
  execution_status: ExecutionStatus;
  receipt_id: string;
  upstream_status: number | null;
}

/** The members of an action's record that an agent acts on. `/gate/openapi.json` describes the rest. */
export interface Action {
  id: string;
  status: ActionStatus;
  operation: string;
  target: string | null;
  amount: string | null;
  /** An ISO 4217 code. The amount is in its minor units. */
  currency: string | null;
  session: string | null;
  action_hash: string;
  decision: "ALLOW" | "REQUIRE_APPROVAL" | "BLOCK";
  reasons: string[];
  risk: { category: string; score: number; level: string };
  approvals: { approver: string; at: string; comment: string | null }[];
  denial: { by: string; at: string; comment: string | null } | null;
  void_cause: string | null;
  run: "on_approval" | null;
  intent: string | null;
  /** Of its latest attempt. Null before the first, and while one is running. */
  outcome: Outcome | null;
  approval_url: string;
  ends_at: string;
  receipt_ids: string[];
  token?: string;
}

export interface Receipt {
  id: string;
  operation: string | null;
  execution_status: ExecutionStatus;
  refusal: string | null;
  upstream_status: number | null;
  action_hash: string | null;
  /** Absent from the receipts of release 0.1.0. */
  session?: string | null;
  receipt_hash: string;
  signature: string;
}

/** A model's tool call. It is plain JSON, to be saved with a paused run. */
export interface ToolCall {
  status: ExecutionStatus | "pending";
  /** For the model: the upstream's reply, or else a message that starts with whether the call ran. */
  text: string;
  actionId: string | null;
}

export interface SessionOptions {
  /** What rules read as `session.<name>`. */
  context?: Record<string, unknown>;
  /** Seconds, or a duration such as "30m". Default: an hour. At most 24 hours. */
  expiresIn?: number | string;
}

export interface Session {
  id: string;
  /** Acts as the agent, in this session. */
  key: string;
  expires_at: string;
}

export interface WaitOptions {
  /** In milliseconds. */
  timeout?: number;
  signal?: AbortSignal;
}

export interface ClientOptions {
  /** The gateway's origin. Default: `COUNTERSIGN_URL`. */
  url?: string;
  /** The agent's key. Default: `COUNTERSIGN_KEY`. */
  key?: string;
  /** How long to wait for a decision, in milliseconds. Default: an hour. */
  timeout?: number;
  /** Has the gateway run what `fetch` sends once it is approved, even if nobody waits for it any more. */
  run?: "on_approval";
  /** Called when `fetch` starts to wait, as for passing on `approval_url`. */
  onPending?(action: Action): void | Promise<void>;
  /** From a service's base URL to its upstream's name: `fetch` sends such calls to the gateway. */
  upstreams?: Record<string, string>;
  /** Reaches the gateway, as a service binding would. */
  fetch?(request: Request): Promise<Response>;
}
