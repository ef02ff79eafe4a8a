import { gateReceipt } from "../ledger/gate-receipt.ts";
import { ADMINS } from "../model/principal.ts";
import { type Refusal, refuse } from "../model/refusal.ts";
import { acknowledged, type Change, type Changed, checkActor, makeChange } from "./change.ts";
import { dropWaitingChange, waitingChanges } from "./quorum.ts";
import type { Actor, ControlScope } from "./scope.ts";

export interface ChangeDecision {
  actor: Actor;
  input: { id: string };
}

const NO_SUCH_CHANGE = refuse(
  "not_found",
  "No such change is waiting. It may have been made, withdrawn or overtaken by a policy change.",
);

/** Approving a waiting change is asking for the very same one. */
export function approveChange(
  kinds: Change<unknown, unknown>[],
  control: ControlScope,
  { actor, input }: ChangeDecision,
): Promise<Changed<unknown> | Refusal> {
  return acknowledged(control, () => {
    const waiting = waitingChanges(control).find(({ id }) => id === input.id);
    const change = kinds.find(({ operation }) => operation === waiting?.operation);
    if (!waiting || !change) return NO_SUCH_CHANGE;
    return (
      checkActor(control.snapshot, actor, ADMINS) ??
      makeChange(control, change, { actor, input: waiting.input }, { approvalOnly: true })
    );
  });
}

export function withdrawChange(
  control: ControlScope,
  { actor, input }: ChangeDecision,
): Changed<null> | Refusal {
  return control.commit(() => {
    const refusal = checkActor(control.snapshot, actor, ADMINS);
    if (refusal) return refusal;
    if (!waitingChanges(control).some(({ id }) => id === input.id)) return NO_SUCH_CHANGE;
    dropWaitingChange(control, input.id);
    const event = {
      home: "control",
      now: control.clock.now(),
      requester: actor.id,
      operation: "gate.change.withdraw",
    } as const;
    return {
      result: null,
      receiptId: control.ledger.append(gateReceipt(event, { details: { change_id: input.id } })).id,
    };
  });
}
