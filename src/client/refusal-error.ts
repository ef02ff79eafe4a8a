import { memberOf } from "./member.ts";

/** The gateway said no. The message starts with whether the call ran. */
export class CountersignError extends Error {
  override readonly name = "CountersignError";
  /** Such as `policy_blocked`. Null when something other than the gateway answered. */
  readonly code: string | null;
  readonly status: number;
  readonly actionId: string | null;
  readonly receiptId: string | null;

  constructor(message: string, { status, headers }: Response) {
    super(message);
    this.code = headers.get("countersign-refusal");
    this.status = status;
    this.actionId = headers.get("countersign-action");
    this.receiptId = headers.get("countersign-receipt");
  }
}

export async function errorOf(response: Response): Promise<CountersignError> {
  const message = memberOf(await response.json().catch(() => null), "message");
  return new CountersignError(
    typeof message === "string" ? message : `The gateway's address answered ${response.status}.`,
    response,
  );
}
