import { hashBytes, hashJson } from "../../../kernel/model/hash.ts";
import type { ExecutionStatus, Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { ROUND_ISSUER } from "../../../kernel/model/mcp.ts";
import { type TrustedKeys, verifySignature } from "../../../kernel/model/token/signing.ts";
import type { AuthenticityTask, CallEvidence } from "./evidence.ts";
import type { FindingList } from "./findings.ts";

export interface CoveredOperation {
  operation: string;
  type: string;
  /** Undefined when it is no longer kept. */
  target: string | null | undefined;
  /** Whether the receipt's signature reaches the target, through `action_hash`. */
  signed: boolean;
}

/** What phase 2 keeps of a call once its receipt has been checked. */
export interface CoveredCall {
  /** The id that the agent was told, which is the first receipt's. */
  id: string;
  outcome: ExecutionStatus;
  operations: CoveredOperation[];
  /** The other work that answers for it. */
  elsewhere: string | null;
}

export function isAuthentic(
  { receipt_hash, signature, ...signed }: Pick<Receipt, "kid" | "receipt_hash" | "signature">,
  keys: TrustedKeys,
): boolean {
  const key = keys.get(signed.kid);
  return !!key && hashJson(signed) === receipt_hash && verifySignature(key, receipt_hash, signature);
}

function outcomeOf({ execution_status, verification_status }: Receipt): ExecutionStatus {
  // Something ran, but not the action that was granted.
  return execution_status === "succeeded" && verification_status !== "verified"
    ? "unknown"
    : execution_status;
}

function operationsOf({ receipt, action, subjects }: CallEvidence): CoveredOperation[] {
  const [operation, type] = [receipt.operation ?? "", receipt.operation_type ?? ""];
  const noted = subjects.map((subject): CoveredOperation => ({ ...subject, signed: false }));
  const target: string | null | undefined = action === null ? undefined : JSON.parse(action).target;
  const named = noted.find(
    (one) => one.operation === operation && (action === null || one.target === target),
  );
  const main = action === null && named ? named : { operation, type, target, signed: action !== null };
  return [main, ...noted.filter((one) => one !== named)];
}

function flawOf({ receipt, action }: CallEvidence, task: AuthenticityTask, keys: TrustedKeys): string | null {
  if (!isAuthentic(receipt, keys)) return "is not validly signed by the gateway";
  if (receipt.requester !== task.agent) return "is another agent's";
  if ((receipt.executed_at ?? receipt.recorded_at) < task.seed_receipt.recorded_at)
    return "is from before the seed";
  return action === null || hashBytes(action) === receipt.action_hash
    ? null
    : "does not match its kept action";
}

/** A round that only asks for input succeeds too, so every round of an MCP call stands for the last. */
function joinRounds(calls: Map<string, CoveredCall>, nextRounds: Map<string, string>): void {
  // Later rounds first, which keeps each walk short.
  for (const [id, call] of [...calls].reverse()) {
    let last = call;
    for (let next: CoveredCall | undefined = call; next; next = calls.get(nextRounds.get(next.id) ?? ""))
      last = next;
    calls.set(id, last);
  }
}

/** The calls by each of their receipts' ids. A receipt that supersedes another follows it, and replaces its outcome. */
export async function coveredCalls(
  evidence: AsyncIterable<CallEvidence> | Iterable<CallEvidence>,
  task: AuthenticityTask,
  keys: TrustedKeys,
  failures: FindingList,
): Promise<Map<string, CoveredCall>> {
  const calls = new Map<string, CoveredCall>();
  const nextRounds = new Map<string, string>();
  for await (const item of evidence) {
    const { receipt } = item;
    const flaw = flawOf(item, task, keys);
    if (flaw) {
      failures.add("bad_receipt", `The receipt ${receipt.id} ${flaw}.`, receipt.id);
      continue;
    }
    if (receipt.iss === ROUND_ISSUER && receipt.jti && receipt.execution_status !== "not_executed")
      nextRounds.set(receipt.jti, receipt.id);
    const earlier = receipt.supersedes === null ? undefined : calls.get(receipt.supersedes);
    if (earlier) earlier.outcome = outcomeOf(receipt);
    calls.set(
      receipt.id,
      earlier ?? {
        id: receipt.id,
        outcome: outcomeOf(receipt),
        operations: operationsOf(item),
        elsewhere: item.elsewhere ? receipt.work_id : null,
      },
    );
  }
  joinRounds(calls, nextRounds);
  return calls;
}
