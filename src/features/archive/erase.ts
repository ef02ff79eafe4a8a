import { findAction, shardOf } from "../../kernel/actions/find.ts";
import { ask, type CallerContext } from "../../kernel/context.ts";
import { findReceipt } from "../../kernel/ledger/receipts.ts";
import { homeOf } from "../../kernel/model/ids.ts";
import type { CallNotes } from "../../kernel/model/ledger/notes.ts";
import type { Receipt } from "../../kernel/model/ledger/receipt.ts";
import { loadPolicy } from "../../kernel/model/policy/load.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import { sharedHolder } from "../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { DAY, timestamp } from "../../kernel/model/time.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import { askControl } from "../../kernel/runtime/stubs.ts";
import type { StoredAction } from "../../kernel/shard/actions.ts";
import type { Erased } from "./shard/erasure.ts";
import type { ErasedKnowledge } from "./shard/knowledge.ts";

export interface ErasureResult extends Erased {
  /** Of the erasure itself. */
  receiptId: string;
  /** False when R2 or D1 could not be reached. The shard then keeps trying. */
  complete: boolean;
}

/** Whether an operation adds to memory, today or under the policy of the time. If that is lost, it may have. */
async function remembers(
  { snapshot, stubs, policies }: CallerContext,
  operations: string[],
  hash: string | null,
): Promise<boolean> {
  const adds = (policy: Policy): boolean => operations.some((name) => policy.declared(name)?.remember.size);
  if (adds(snapshot.policy)) return true;
  if (hash === null || hash === snapshot.policy.hash) return false;
  const stored = await askControl(stubs, "policyByHash", { hash });
  const policy = stored && loadPolicy(stored.text, policies.keys);
  return !policy || Array.isArray(policy) || adds(policy);
}

interface ErasedCall extends Pick<ErasedKnowledge, "agent" | "session"> {
  at: number;
  /** Those that reached the upstream, or were given its reply. */
  answered: string[];
  policyHash: string | null;
}

function sharersOf({ snapshot: { principals } }: CallerContext, agent: string): ErasedKnowledge["shared"] {
  const holder = sharedHolder(principals.get(agent));
  if (!holder) return undefined;
  const agents = [...principals.values()].filter((one) => sharedHolder(one) === holder);
  return { holder, agents: agents.map(({ id }) => id) };
}

async function knowledgeOf(
  context: CallerContext,
  { agent, session, at, answered, policyHash }: ErasedCall,
): Promise<ErasedKnowledge | null> {
  // A session lasts a day at most, so none of its calls is older.
  if (session) return { agent, session, since: timestamp(at - DAY) };
  return answered.length > 0 && (await remembers(context, answered, policyHash))
    ? { agent, session, shared: sharersOf(context, agent), since: timestamp(at) }
    : null;
}

function callOfAction({
  agent,
  session,
  createdAt,
  receiptIds,
  subjects,
  assessment,
}: StoredAction): ErasedCall {
  const answered = receiptIds.length > 0 ? subjects.map(({ operation }) => operation) : [];
  return { agent, session: session ?? null, at: createdAt, answered, policyHash: assessment.policyHash };
}

function callOfReceipt(receipt: Receipt, { subjects }: CallNotes): ErasedCall {
  const isAnswered =
    receipt.operation_type !== null &&
    (receipt.execution_status !== "not_executed" || receipt.details?.replayed);
  return {
    // The gateway's own receipts of a session name its agent apart from whoever asked.
    agent: typeof receipt.details?.agent === "string" ? receipt.details.agent : receipt.requester,
    session: receipt.session ?? null,
    at: Date.parse(receipt.requested_at),
    answered: isAnswered ? (subjects ?? [receipt]).flatMap(({ operation }) => operation ?? []) : [],
    policyHash: receipt.policy_hash,
  };
}

/** A receipt stands for its whole action, and for the late outcome that may repeat its parameters. */
async function erasureScope(
  context: CallerContext,
  id: string,
): Promise<(Erased & { call: ErasedCall }) | Refusal> {
  if (id.startsWith("act_")) {
    const found = await findAction(context, id);
    return isRefusal(found) ? found : { actionId: id, receiptIds: [], call: callOfAction(found.action) };
  }
  const found = await findReceipt(context, id);
  if (isRefusal(found)) return found;
  const { action_id, supersedes } = found.receipt;
  // A receipt of a refused request may cite an id that its caller made up.
  const actionId = action_id && homeOf(action_id) === homeOf(id) ? action_id : null;
  const cited = actionId ? await findAction(context, actionId) : null;
  const call =
    cited && !isRefusal(cited)
      ? callOfAction(cited.action)
      : callOfReceipt(found.receipt, JSON.parse(found.row.notes ?? "{}"));
  return { actionId, call, receiptIds: [supersedes ?? [], id, `${supersedes ?? id}_late`].flat() };
}

/** Erases what is kept of an action or a call. Its receipts stay, and still verify. */
export async function erase(
  context: CallerContext,
  id: string,
  reason: string,
): Promise<ErasureResult | Refusal> {
  const shard = shardOf(context, id);
  if (shard === null) return refuse("not_found", "That is not the id of an action, or of a call's receipt.");
  const scope = await erasureScope(context, id);
  if (isRefusal(scope)) return scope;
  const { call, ...erased } = scope;
  const knowledge = await knowledgeOf(context, call);
  const begun = await ask(context, shard, "beginErasure", {
    ...erased,
    requester: call.agent,
    knowledge,
    by: context.caller.id,
    reason,
  });
  if (isRefusal(begun)) return begun;
  const complete = await ask(context, shard, "awaitErasure", begun).catch((error) => {
    logFault("erasure", error);
    return false;
  });
  return { ...erased, receiptId: begun.id, complete };
}
