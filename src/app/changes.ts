import { actorOf, type CallerContext, retryIfStale } from "../kernel/context.ts";
import type { ControlOperations } from "../kernel/control/operations.ts";
import type { Refusal } from "../kernel/model/refusal.ts";
import { recordRefusal } from "../kernel/refusals.ts";
import { askControl, type ControlInput, type ControlOutput } from "../kernel/runtime/stubs.ts";

type ChangeName = {
  [Name in keyof ControlOperations]: "actor" extends keyof ControlInput<Name> ? Name : never;
}[keyof ControlOperations];

/** Asks Control to make a change in the caller's name. */
export function askChange<Name extends ChangeName>(
  context: CallerContext,
  name: Name,
  input: ControlInput<Name>["input"],
): Promise<ControlOutput<Name>> {
  // TypeScript cannot put a generic operation's request together from its members.
  return askControl(context.stubs, name, { actor: actorOf(context), input } as ControlInput<Name>);
}

/** Records a refused attempt to change something, unless it has a receipt or is no final outcome. */
export async function receiptRefusal(
  context: CallerContext,
  name: string,
  refusal: Refusal,
): Promise<Refusal> {
  const { receiptId, refused, actionId = null } = refusal;
  if (receiptId || refused === "unavailable" || refused === "approval_pending") return refusal;
  return retryIfStale(context, (later) =>
    recordRefusal(later, refusal, { operation: `gate.${name}`, action_id: actionId }),
  );
}
