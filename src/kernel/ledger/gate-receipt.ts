import { type Home, newHomedId } from "../model/ids.ts";
import type { ReceiptDraft } from "../model/ledger/receipt.ts";
import { timestamp } from "../model/time.ts";

/** The requester of what the gateway does by itself. No principal's id can hold a colon. */
export const SYSTEM = "gate:system";

export interface GateEvent {
  home: Home;
  now: number;
  requester: string;
  operation: `gate.${string}`;
}

/** A receipt for something done to the gateway itself, and not through it. */
export function gateReceipt(
  { home, now, requester, operation }: GateEvent,
  facts: Partial<ReceiptDraft>,
): ReceiptDraft {
  const id = newHomedId("rcpt", home);
  const at = timestamp(now);
  return {
    id,
    intent_id: id,
    requester,
    operation,
    requested_at: at,
    executed_at: at,
    execution_status: "succeeded",
    ...facts,
  };
}
