import type { Changed } from "../../kernel/control/change.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { Receipted } from "./endpoint.ts";

/** Words Control's answer to a change. */
export function changeReply<Result, Reply>(
  changed: Changed<Result> | Refusal,
  reply: (result: Result) => Reply,
): Receipted<Reply> | Refusal {
  return isRefusal(changed) ? changed : new Receipted(reply(changed.result), changed.receiptId);
}
