import { hashBytes } from "../../../kernel/model/hash.ts";
import { isWrite } from "../../../kernel/model/kill.ts";
import type { ExecutionStatus, Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { quoted } from "../../../kernel/model/text.ts";
import type { TrustedKeys } from "../../../kernel/model/token/signing.ts";
import { START_OPERATION } from "./attestation.ts";
import { type CoveredCall, type CoveredOperation, coveredCalls, isAuthentic } from "./covered-calls.ts";
import type { AuthenticityTask, CallEvidence } from "./evidence.ts";
import { FindingList } from "./findings.ts";
import { artifactHash, type Payload, uncheckedMembers, type WorkClaim } from "./payload.ts";
import type { WorkFindings } from "./verdict.ts";

export interface AuthenticityInput {
  task: AuthenticityTask;
  payload: Payload;
  /** The gateway's. */
  keys: TrustedKeys;
  evidence: AsyncIterable<CallEvidence> | Iterable<CallEvidence>;
  /** A receipt of this agent that the work does not cover. Used only for the failure's message. */
  lookUp(receiptId: string): Promise<Receipt | null>;
}

export interface CheckedClaims {
  calls: CoveredCall[];
  receipts: number;
  failures: WorkFindings;
  flags: WorkFindings;
}

interface Tally {
  failures: FindingList;
  flags: FindingList;
  claimed: Set<CoveredOperation>;
}

const OUTCOMES: Record<ExecutionStatus, string> = {
  succeeded: "succeeded",
  failed: "failed",
  not_executed: "was not executed",
  unknown: "has an unknown outcome",
};

function isOwnSeed({ task, payload, keys }: AuthenticityInput): boolean {
  const { operation, requester, work_id, details } = task.seed_receipt;
  return (
    isAuthentic(task.seed_receipt, keys) &&
    operation === START_OPERATION &&
    requester === task.agent &&
    work_id === task.work_id &&
    details?.seed_hash === hashBytes(payload.continuity_seed)
  );
}

function whyUncovered(receipt: Receipt | null, { seed_receipt }: AuthenticityTask): [string, string] {
  if (!receipt) return ["unknown_receipt", "is no receipt of this agent"];
  if (receipt.refusal && receipt.execution_status === "not_executed")
    return ["wrong_outcome", `was refused (${receipt.refusal}) and not executed`];
  if (receipt.operation_type === null) return ["not_a_call", "is not the receipt of a call"];
  return (receipt.executed_at ?? receipt.recorded_at) <= seed_receipt.recorded_at
    ? ["before_seed", "is from before the seed"]
    : ["not_covered", "is not a valid receipt from between the seed and the submission"];
}

/** The code and the words of what is wrong with a claim, or the operation that bears it out. */
function matchClaim(
  claim: WorkClaim,
  call: CoveredCall,
  { claimed }: Tally,
): [string, string] | CoveredOperation {
  const outcome = claim.outcome ?? "succeeded";
  // Saying "unknown" claims nothing, and stays true of what the agent saw when an outcome arrives late.
  if (outcome !== "unknown" && outcome !== call.outcome)
    return ["wrong_outcome", `${OUTCOMES[call.outcome]}, though it is claimed as ${outcome}`];
  const named = call.operations.filter(({ operation }) => operation === claim.operation);
  if (named.length === 0) return ["wrong_operation", `is for ${quoted(call.operations[0]?.operation ?? "")}`];
  if (named.every(({ target }) => target === undefined))
    return ["target_erased", "no longer has the action that would show its target"];
  const matching = named.filter(({ target }) => target === (claim.target ?? null));
  if (matching.length === 0) return ["wrong_target", "is for another target"];
  return matching.find((one) => !claimed.has(one)) ?? ["duplicate_claim", "is claimed twice"];
}

async function checkClaims(
  input: AuthenticityInput,
  calls: Map<string, CoveredCall>,
  tally: Tally,
): Promise<void> {
  const { failures, flags, claimed } = tally;
  for (const [index, claim] of input.payload.claims.entries()) {
    const id = claim.receipt_id;
    const call = calls.get(id);
    const match = call
      ? matchClaim(claim, call, tally)
      : whyUncovered(failures.isFull ? null : await input.lookUp(id), input.task);
    const about = (words: string): string => `claims[${index}]: ${quoted(id)} ${words}.`;
    if (Array.isArray(match)) {
      failures.add(match[0], about(match[1]), id);
      continue;
    }
    claimed.add(match);
    if (claim.outcome === "unknown")
      flags.add(
        "outcome_not_claimed",
        about(`${OUTCOMES[call?.outcome ?? "unknown"]}, and is claimed as unknown`),
        id,
      );
    if (!match.signed)
      flags.add("unsigned_target", about("has its target from the gateway's unsigned notes"), id);
  }
}

function checkOmissions(calls: CoveredCall[], { failures, flags, claimed }: Tally): void {
  for (const { id, outcome, operations, elsewhere } of calls) {
    // A write whose outcome is unknown may have changed state.
    if (outcome !== "succeeded" && outcome !== "unknown") continue;
    for (const { operation } of operations.filter((one) => isWrite(one.type) && !claimed.has(one))) {
      const call = `${quoted(operation)} (${id})`;
      if (elsewhere) flags.add("other_work", `${call} is left to ${elsewhere}, which it is tagged with.`, id);
      else failures.add("omitted_call", `${call} ${OUTCOMES[outcome]}, and is left out of the claims.`, id);
    }
  }
}

function checkArtifacts({ artifacts = [] }: Payload, { failures, flags }: Tally): void {
  for (const [index, artifact] of artifacts.entries()) {
    if (artifact.content === undefined)
      flags.add(
        "unchecked_artifact",
        `artifacts[${index}] came without content, so its hash was not checked.`,
      );
    else if (hashBytes(artifact.content) !== artifactHash(artifact))
      failures.add("artifact_mismatch", `artifacts[${index}] does not match its sha256.`);
  }
}

function flagRecycled({ recycled: { count, first } }: AuthenticityTask, { flags }: Tally): void {
  for (const { item, work_id } of first) {
    const kind = item.startsWith("sha256:") ? "artifact" : "claim";
    flags.add(`recycled_${kind}`, `The ${kind} ${quoted(item)} is recycled from ${work_id}.`);
  }
  if (count > first.length)
    flags.add("recycled", `${count - first.length} more claims or artifacts are recycled.`);
}

/** Phase 2's checks, in one pass over the receipts and one over the claims. */
export async function checkAuthenticity(input: AuthenticityInput): Promise<CheckedClaims> {
  const { task, payload, keys, evidence } = input;
  const tally: Tally = { failures: new FindingList(), flags: new FindingList(), claimed: new Set() };
  const { failures, flags } = tally;
  if (!isOwnSeed(input))
    failures.add("bad_seed", "No valid receipt records this seed for this agent and work.");
  flagRecycled(task, tally);
  const unchecked = uncheckedMembers(payload);
  if (unchecked.length > 0)
    flags.add(
      "unchecked_members",
      `These members were hashed but not checked: ${quoted(unchecked.join(", "))}.`,
    );
  const byReceipt = await coveredCalls(evidence, task, keys, failures);
  const calls = [...new Set(byReceipt.values())];
  await checkClaims(input, byReceipt, tally);
  checkOmissions(calls, tally);
  checkArtifacts(payload, tally);
  return { calls, receipts: byReceipt.size, failures: failures.findings, flags: flags.findings };
}
