import { type Change, makeChange } from "../../../kernel/control/change.ts";
import type { ControlScope } from "../../../kernel/control/scope.ts";
import { ADMINS } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { logFault } from "../../../kernel/runtime/log.ts";
import {
  type Account,
  accountsOf,
  accountUseOf,
  activeOwnerOf,
  allAccounts,
  presentUse,
  targetOf,
} from "../account.ts";
import { revokeUpstreamGrant, type UpstreamGrant } from "../oauth/grant.ts";
import { deleteSealed, getSealed, hasSealed } from "./vault.ts";

const MAX_LISTED = 200;

/** Deletes an account's tokens, and gives them for `revokeGrants`. */
export function discardGrant(control: ControlScope, { grant }: Account): UpstreamGrant[] {
  if (!grant) return [];
  const kept = getSealed<UpstreamGrant>(control, grant);
  deleteSealed(control, grant);
  return kept ? [kept] : [];
}

/** Tried once: the gateway has no copy left, whatever the upstream does. */
export async function revokeGrants(control: ControlScope, grants: UpstreamGrant[]): Promise<void> {
  for (const grant of grants)
    await revokeUpstreamGrant(control, grant).catch((error) => logFault("accounts.revoke", error));
}

/** What is left of an account under the present registry and policy, and why not all of it. */
function remainder(
  control: ControlScope,
  person: string,
  account: Account,
): { left: Account | null; cause: string } | null {
  const { snapshot } = control;
  if (!snapshot.principals.get(person)?.active) return { left: null, cause: "its person was deactivated" };
  const use = presentUse(snapshot, account);
  if (!use) return { left: null, cause: "its upstream has changed" };
  const agents = account.agents.filter((agent) => {
    const own = accountUseOf(use.upstream, agent);
    const isSameTarget = own && (own.credential === use.credential || targetOf(own) === account.target);
    return isSameTarget && activeOwnerOf(snapshot, agent)?.id === person;
  });
  const grant = account.grant && hasSealed(control, account.grant) ? account.grant : null;
  const left = { ...account, upstream: use.upstream.name, agents, grant };
  if (grant !== account.grant) return { left, cause: "its tokens have lapsed" };
  if (agents.length < account.agents.length)
    return { left, cause: "an agent's owner or credential has changed" };
  return left.upstream === account.upstream ? null : { left, cause: "its upstream was renamed" };
}

const sweep: Change<null, UpstreamGrant[]> = {
  operation: "gate.account.lapse",
  access: ADMINS,
  plan(control) {
    const changes = allAccounts(control.snapshot).flatMap(({ person, account }) => {
      const found = remainder(control, person, account);
      return found ? { person, account, ...found } : [];
    });
    if (changes.length === 0) return { unchanged: [] };
    const accounts = changes.slice(0, MAX_LISTED).map(({ person, account, cause, left }) => ({
      account: account.id,
      person,
      cause,
      agents: left?.agents ?? [],
    }));
    return {
      details: { count: changes.length, accounts },
      apply(publication) {
        for (const [person, own] of Map.groupBy(changes, ({ person }) => person)) {
          const untouched = control.snapshot
            .get(accountsOf(person))
            .filter((one) => !own.some(({ account }) => account === one));
          publication.set(accountsOf(person), [...untouched, ...own.flatMap(({ left }) => left ?? [])]);
        }
        return changes.flatMap(({ account, left }) => (left ? [] : discardGrant(control, account)));
      },
    };
  },
};

/** A call checks the owner and the target itself. This makes the end final, and deletes the tokens. */
export function sweepAccounts(control: ControlScope): void {
  // A commit runs the alarm jobs again, of which this is one.
  if ("unchanged" in sweep.plan(control, { input: null, by: "", now: control.clock.now() })) return;
  const swept = control.commit(() => makeChange(control, sweep, { actor: null, input: null }));
  if (!isRefusal(swept)) void revokeGrants(control, swept.result);
}
