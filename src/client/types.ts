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
  executionCount?: number;
  notBefore?: Date;
  expiresAt?: Date;
}

export type ActionStatus =
  "pending" | "approved" | "denied" | "blocked" | "expired" | "cancelled" | "executed";

/** The members of an action's record that an agent acts on. `/gate/openapi.json` describes the rest. */
export interface Action {
  id: string;
  status: ActionStatus;
  operation: string;
  target: string | null;
  amount: string | null;
  action_hash: string;
  decision: "ALLOW" | "REQUIRE_APPROVAL" | "BLOCK";
  reasons: string[];
  risk: { category: string; score: number; level: string };
  approvals: { approver: string; at: string; comment: string | null }[];
  denial: { by: string; at: string; comment: string | null } | null;
  approval_url: string;
  ends_at: string;
  receipt_ids: string[];
  token?: string;
}

export interface Receipt {
  id: string;
  operation: string | null;
  execution_status: "succeeded" | "failed" | "not_executed" | "unknown";
  refusal: string | null;
  upstream_status: number | null;
  action_hash: string | null;
  receipt_hash: string;
  signature: string;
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
  /** Called when `fetch` starts to wait, as for passing on `approval_url`. */
  onPending?(action: Action): void | Promise<void>;
  /** From a service's base URL to its upstream's name: `fetch` sends such calls to the gateway. */
  upstreams?: Record<string, string>;
  /** Reaches the gateway, as a service binding would. */
  fetch?(request: Request): Promise<Response>;
}
