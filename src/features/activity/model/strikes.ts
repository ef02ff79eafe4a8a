import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import type { Tripwire } from "../policy-keys.ts";
import { FLOOD, refusalsIn } from "./outcome.ts";

/** Refusals that count toward a tripwire. */
export type Strike = [at: number, count: number];

/** A flood's receipt sums refusals without their times, so they all count at the flood's start. */
export function strikeOf({ refusals }: Tripwire, receipt: Receipt): Strike | null {
  const count = refusalsIn(receipt)
    .filter(([code]) => refusals.some((counted) => counted === code))
    .reduce((sum, [, more]) => sum + more, 0);
  const at = receipt.operation === FLOOD ? receipt.requested_at : receipt.recorded_at;
  return count > 0 ? [Date.parse(at), count] : null;
}

/** Whether any one window holds enough of them. */
export function trips({ blocked, within }: Pick<Tripwire, "blocked" | "within">, strikes: Strike[]): boolean {
  const changes = strikes
    .flatMap(([at, count]): Strike[] => [
      [at, count],
      [at + within, -count],
    ])
    .sort(([at, change], [otherAt, otherChange]) => at - otherAt || change - otherChange);
  let inWindow = 0;
  for (const [, change] of changes) {
    inWindow += change;
    if (inWindow >= blocked) return true;
  }
  return false;
}
