import { type Refusal, refuse } from "../../model/refusal.ts";
import { SECOND } from "../../model/time.ts";
import { storedAction } from "../actions.ts";
import type { Admission } from "../admission.ts";
import type { Grant } from "../grants.ts";
import { isSpent, type Nonce } from "../nonces.ts";
import type { LeasedShard } from "../scope.ts";
import { withoutAssertions } from "../standing/use.ts";

/** The next round of an admitted call, for which its upstream asked. The nonce names the round before. */
export interface Continuation extends Nonce {
  kind: "continuation";
  endsAt: number;
  actionId: string | null;
}

export function continuedGrant(
  { sql, now }: LeasedShard,
  { allowance }: Admission,
  { iss, jti, endsAt, actionId }: Continuation,
): Grant | Refusal {
  if (now >= endsAt) return refuse("token_expired", "The answer came too late. Start the call again.");
  if (isSpent(sql, { iss, jti, exp: endsAt / SECOND }, 1))
    return refuse("already_executed", "This round of the call was sent before, and was not sent again.");
  const action = actionId === null ? undefined : storedAction(sql, actionId);
  return {
    kind: "grant",
    allowance,
    approvals: withoutAssertions(action?.approvals ?? []),
    approvedAt: action?.approvedAt ?? null,
    counter: { kind: "nonce", iss, jti },
  };
}
