import type { Child } from "hono/jsx";
import { href } from "../../../app/console/paths.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { SYSTEM } from "../../../kernel/ledger/gate-receipt.ts";
import type { Kill } from "../../../kernel/model/kill.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import { tripwiresOf } from "../policy-keys.ts";
import { LATE_STRIKES } from "../shard/tripwires.ts";

/** The calls that led up to a kill: for a tripwire's, the blocked ones in its window. */
export function killLinks(
  { snapshot }: CallerContext,
  { scope, reason, engaged_by, engaged_at }: Pick<Kill, "scope" | "reason" | "engaged_by" | "engaged_at">,
): Child {
  const [kind, name] = [scope.slice(0, scope.indexOf(":")), scope.slice(scope.indexOf(":") + 1)];
  const covered = {
    agent: { agent: name },
    upstream: { operation: `${name}.*` },
    operation: { operation: name },
  }[kind];
  const isTripped = engaged_by === SYSTEM && kind === "agent";
  const tripwire = isTripped
    ? tripwiresOf(snapshot.policy).find(({ id }) => reason.includes(`"${id}"`))
    : undefined;
  const at = Date.parse(engaged_at);
  const filters = {
    ...covered,
    outcome: isTripped && !tripwire?.refusals.includes("approval_pending") ? "blocked" : null,
    since: tripwire && timestamp(at - tripwire.within - LATE_STRIKES),
    until: timestamp(at + 1),
  };
  return (
    <a href={href("/activity", filters)}>{isTripped ? "The calls that tripped it" : "The calls before it"}</a>
  );
}
