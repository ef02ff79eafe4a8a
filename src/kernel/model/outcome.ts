import type { ExecutionStatus, ReceiptFacts } from "./ledger/receipt.ts";
/** What became of one attempt, as its receipt says. */
export interface CallOutcome {
  execution_status: ExecutionStatus;
  receipt_id: string;
  upstream_status: number | null;
  /** It has been admitted and has no receipt yet. Until it has, nobody knows. */
  running?: true;
}

export interface OutcomeWords {
  /** Null when nobody knows. */
  ran: boolean | null;
  /** For a list or a badge. */
  label: "Succeeded" | "Failed" | "Not sent" | "Running" | "Unknown";
  /** Leads a message to a model. */
  lead: "ALREADY EXECUTED" | "NOT EXECUTED" | "OUTCOME UNKNOWN";
  /** Completes "The call …". */
  predicate: string;
}

export function outcomeOfReceipt({
  id,
  execution_status,
  upstream_status,
}: Pick<ReceiptFacts, "id" | "execution_status"> & { upstream_status?: number | null }): CallOutcome {
  return { execution_status, receipt_id: id, upstream_status: upstream_status ?? null };
}

/** These two ask for the same request elsewhere. A server may send any other redirect after it has acted. */
export function asksToRepeat(status: number): boolean {
  return status === 307 || status === 308;
}

export function runningOutcome(receipt_id: string): CallOutcome {
  return { execution_status: "unknown", receipt_id, upstream_status: null, running: true };
}

/** The one wording of what became of a call, for agents, the CLI, webhooks and the console. */
export function describeOutcome({
  execution_status,
  upstream_status,
  running,
}: Omit<CallOutcome, "receipt_id">): OutcomeWords {
  const answered = `the upstream answered ${upstream_status}`;
  if (running)
    return {
      ran: null,
      label: "Running",
      lead: "OUTCOME UNKNOWN",
      predicate: "was sent and is still running",
    };
  switch (execution_status) {
    case "succeeded":
      return { ran: true, label: "Succeeded", lead: "ALREADY EXECUTED", predicate: "was sent and succeeded" };
    case "failed": {
      const how =
        upstream_status !== null && upstream_status >= 300 ? answered : "the upstream reported an error";
      return { ran: false, label: "Failed", lead: "NOT EXECUTED", predicate: `was sent and failed: ${how}` };
    }
    case "not_executed":
      return { ran: false, label: "Not sent", lead: "NOT EXECUTED", predicate: "was not sent" };
    case "unknown": {
      const how = upstream_status === null ? "no whole answer came" : `${answered}, which settles nothing`;
      return {
        ran: null,
        label: "Unknown",
        lead: "OUTCOME UNKNOWN",
        predicate: `was sent and may have run: ${how}`,
      };
    }
  }
}

/** A whole sentence that cites the receipt. */
export function outcomeSentence(outcome: CallOutcome, subject = "The call"): string {
  return `${subject} ${describeOutcome(outcome).predicate} (receipt ${outcome.receipt_id}).`;
}
