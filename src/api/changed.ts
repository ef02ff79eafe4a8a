import { isRefusal, type Refusal } from "../core/refusal.ts";
import type { Changed } from "../state/control/change.ts";
import { Receipted } from "./endpoint.ts";

/** Words Control's answer to a change. */
export function changeReply<Result, Reply>(
  changed: Changed<Result> | Refusal,
  reply: (result: Result) => Reply,
): Receipted<Reply> | Refusal {
  return isRefusal(changed) ? changed : new Receipted(reply(changed.result), changed.receiptId);
}
