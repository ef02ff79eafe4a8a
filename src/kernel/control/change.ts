import { gateReceipt, SYSTEM } from "../ledger/gate-receipt.ts";
import type { JsonObject } from "../model/json/value.ts";
import type { ReceiptApproval } from "../model/ledger/receipt.ts";
import { type Access, describeAccess, hasAccess, stillStands } from "../model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../model/refusal.ts";
import { logFault } from "../runtime/log.ts";
import { awaitShards } from "./leases.ts";
import { Publication } from "./published.ts";
import { gatherQuorum } from "./quorum.ts";
import type { Actor, ControlScope } from "./scope.ts";
import { type ControlSnapshot, POLICY } from "./snapshot.ts";

export interface Plan<Output> {
  /** Goes into the receipt, so it holds no secret. */
  details: JsonObject;
  /** Whether `admin_quorum` covers it. */
  needsQuorum?: boolean;
  /** Its result holds a secret, so it is made only in answer to a request for it, never by an approval alone. */
  revealsSecret?: boolean;
  /** It adds a credential and changes nothing that a decision could have read, so no call decides again. */
  onlyAdds?: boolean;
  /** What makes two admins' requests the same change, where that is less than the whole input. */
  identity?: string;
  /** `author` first asked for it. Under a quorum that is not the actor, whose consent came last. */
  apply(publication: Publication, author: string): Output;
}

export interface ChangeProposal<Input> {
  input: Input;
  /** The actor's id. */
  by: string;
  now: number;
}

/** One kind of change to Control's state. */
export interface Change<Input, Output> {
  operation: `gate.${string}`;
  access: Access;
  /** Checks the change and writes nothing. `unchanged` answers a repeat of one already made. */
  plan(
    control: ControlScope,
    proposal: ChangeProposal<Input>,
  ): Refusal | { unchanged: Output } | Plan<Output>;
}

export interface ChangeRequest<Input> {
  /** Null when the gateway acts by itself. */
  actor: Actor | null;
  input: Input;
}

export interface Changed<Output> {
  result: Output;
  /** Null for a repeat that changed nothing. */
  receiptId: string | null;
}

export function checkActor(snapshot: ControlSnapshot, actor: Actor, access: Access): Refusal | null {
  const principal = snapshot.principals.get(actor.id);
  if (!stillStands(principal, actor.keyId))
    return refuse("inactive_caller", "The caller or its key is no longer active.");
  return hasAccess(principal, access) ? null : refuse("forbidden", `This is for ${describeAccess(access)}.`);
}

/** Makes a change within the caller's transaction. It is not yet safe to acknowledge. */
export function makeChange<Input, Output>(
  control: ControlScope,
  change: Change<Input, Output>,
  { actor, input }: ChangeRequest<Input>,
  { approvalOnly = false } = {},
): Changed<Output> | Refusal {
  const refusal = actor && checkActor(control.snapshot, actor, change.access);
  if (refusal) return refusal;
  const [by, now] = [actor?.id ?? SYSTEM, control.clock.now()];
  const plan = change.plan(control, { input, by, now });
  if (isRefusal(plan)) return plan;
  if ("unchanged" in plan) return { result: plan.unchanged, receiptId: null };

  let approvals: ReceiptApproval[] = [];
  if (actor && plan.needsQuorum) {
    const mustWait = approvalOnly && plan.revealsSecret === true;
    const gathered = gatherQuorum(control, {
      operation: change.operation,
      input,
      identity: plan.identity,
      details: plan.details,
      actor,
      mustWait,
    });
    if (isRefusal(gathered)) return gathered;
    approvals = gathered;
  }
  const publication = new Publication(control.sql, { onlyAdds: plan.onlyAdds });
  const result = plan.apply(publication, approvals[0]?.approver ?? by);
  const facts = {
    approvals,
    policy_hash: control.snapshot.get(POLICY).hash || null,
    details: { ...plan.details, epoch: publication.epoch },
  };
  const receipt = control.ledger.append(
    gateReceipt({ home: "control", now, requester: by, operation: change.operation }, facts),
  );
  return { result, receiptId: receipt.id };
}

/** Commits, then waits for the shards. A repeat waits too: the first request may have died before it could. */
export async function acknowledged<Output>(
  control: ControlScope,
  work: () => Changed<Output> | Refusal,
): Promise<Changed<Output> | Refusal> {
  const changed = control.commit(work);
  if (isRefusal(changed)) return changed;
  for (const part of control.parts) {
    try {
      part.afterChange?.(control);
    } catch (error) {
      logFault("afterChange", error);
    }
  }
  await awaitShards(control);
  return changed;
}

/** Turns a kind of change into one of Control's operations. */
export function changeOperation<Input, Output>(
  change: Change<Input, Output>,
): (control: ControlScope, request: ChangeRequest<Input>) => Promise<Changed<Output> | Refusal> {
  return (control, request) => acknowledged(control, () => makeChange(control, change, request));
}
