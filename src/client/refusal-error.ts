import { memberOf } from "./member.ts";
import type { Outcome } from "./types.ts";

/** The gateway said no. The message starts with whether the call ran. */
export class CountersignError extends Error {
  override readonly name = "CountersignError";
  /** Such as `policy_blocked`. Null when something other than the gateway answered. */
  readonly code: string | null;
  readonly status: number;
  readonly actionId: string | null;
  readonly receiptId: string | null;
  /** What became of the attempt that this request repeats or asks about. */
  readonly earlierAttempt: Outcome | null;
  /** Whether the same request, with the same `Idempotency-Key`, is safe to send again and may get further. */
  readonly retryable: boolean;

  constructor(message: string, { status, headers }: Response, earlierAttempt: Outcome | null = null) {
    super(message);
    this.code = headers.get("countersign-refusal");
    this.status = status;
    this.actionId = headers.get("countersign-action");
    this.receiptId = headers.get("countersign-receipt");
    this.earlierAttempt = earlierAttempt;
    this.retryable = this.code !== null && headers.get("x-should-retry") === "true";
  }
}

function isOutcome(value: unknown): value is Outcome {
  return typeof memberOf(value, "execution_status") === "string";
}

export async function errorOf(response: Response): Promise<CountersignError> {
  const body = await response.json().catch(() => null);
  const message = memberOf(body, "message");
  // Slack's dialect has these members at the top.
  const earlier = memberOf(memberOf(body, "error"), "earlier_attempt") ?? memberOf(body, "earlier_attempt");
  return new CountersignError(
    typeof message === "string" ? message : `The gateway's address answered ${response.status}.`,
    response,
    isOutcome(earlier) ? earlier : null,
  );
}

/** A read that was refused says nothing of its action, which the gateway may have run by itself. */
export function unread(error: CountersignError, id: string): CountersignError {
  if (error.message.startsWith("OUTCOME UNKNOWN")) return error;
  const cause = error.message.replace(/^NOT EXECUTED: /, "");
  error.message = `OUTCOME UNKNOWN: What became of action ${id} could not be read. ${cause}`;
  return error;
}
