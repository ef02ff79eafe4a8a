import { CLI_KEY_LABEL, type SignInSettings, signInSettings } from "../../../app/sign-in.ts";
import { type Change, makeChange } from "../../../kernel/control/change.ts";
import { awaitShards } from "../../../kernel/control/leases.ts";
import { adminShortage, editPrincipal } from "../../../kernel/control/people.ts";
import { revokeKey } from "../../../kernel/control/principals.ts";
import { gatherQuorum, QUORUM } from "../../../kernel/control/quorum.ts";
import type { ControlScope } from "../../../kernel/control/scope.ts";
import { SYSTEM } from "../../../kernel/ledger/gate-receipt.ts";
import { hashJson } from "../../../kernel/model/hash.ts";
import { type Principal, RESPONDERS } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { MINUTE } from "../../../kernel/model/time.ts";
import type { Ticket } from "../../../kernel/model/token/ticket.ts";
import type { ProviderAccount } from "../oidc/claims.ts";
import { identityAt, identityOfPerson, storeIdentity } from "./identities.ts";
import { LOGIN_LASTS, recordLogin, spendOnce } from "./logins.ts";
import { linkAccount, promoteByGroup, registerAtSignIn, rolesOfGroups } from "./provider-people.ts";

/** Time enough to read the consent page. */
const SHORTEST_LOGIN = 10 * MINUTE;

const NO_GROUP = refuse(
  "forbidden",
  "You are in none of the groups that may sign in here. An admin lists them in the policy's sign_in.roles.",
);

export interface ProviderLogin {
  login: Ticket<"login">;
  /** What the person should know about their roles. */
  notice: string | null;
}

/** Admins agree to changes, and someone from security may be one of those who release a kill. */
function countsInQuorum({ snapshot }: ControlScope, role: string): boolean {
  return snapshot.get(QUORUM).wanted > 1 && !!RESPONDERS.roles?.includes(role);
}

/** Lists a change as waiting, with nobody's consent. Null if no quorum is in force to wait for. */
function putBeforeAdmins<Input>(
  control: ControlScope,
  change: Change<Input, null>,
  input: Input,
): Refusal | null {
  const plan = change.plan(control, { input, by: SYSTEM, now: control.clock.now() });
  if (isRefusal(plan)) return plan;
  if ("unchanged" in plan) return null;
  const request = { operation: change.operation, input, identity: undefined, details: plan.details };
  const gathered = gatherQuorum(control, { ...request, actor: null, mustWait: true });
  return isRefusal(gathered) ? gathered : null;
}

/** The registered person who has the account's verified address, and no other account at its provider. */
function linkByEmail(
  control: ControlScope,
  { issuer, subject, email }: ProviderAccount,
): Principal | Refusal | undefined {
  if (!email) return undefined;
  const holders = [...control.snapshot.principals.values()].filter(
    (one) => one.kind === "person" && one.email === email && !identityOfPerson(control, issuer, one.id),
  );
  const person = holders.find(({ active }) => active);
  if (!person) return holders[0];
  const input = { principal: person.id, issuer, subject, email };
  // Whoever has the account would have this person's vote, so it takes what an enrolment link does.
  const waiting =
    person.roles.some((role) => countsInQuorum(control, role)) &&
    putBeforeAdmins(control, linkAccount, input);
  if (waiting)
    return refuse(
      "forbidden",
      `This account may sign in as "${person.id}" once the admins agree. ${waiting.detail}`,
    );
  const linked = makeChange(control, linkAccount, { actor: null, input });
  return isRefusal(linked) ? linked : person;
}

/** Groups decide every role that the policy maps, or that they gave before. Other roles are left alone. */
function followGroups(
  control: ControlScope,
  settings: SignInSettings,
  person: Principal,
  { issuer, subject, groups }: ProviderAccount,
): { notice: string | null } | Refusal {
  const due = rolesOfGroups(control.snapshot, groups);
  const mapped = [
    ...Object.values(settings.roles).flat(),
    ...(identityOfPerson(control, issuer, person.id)?.roles ?? []),
  ];
  const isNeeded =
    mapped.includes("admin") && !due.includes("admin") && !!adminShortage(control.snapshot, person);
  const stays = (role: string): boolean =>
    due.includes(role) || !mapped.includes(role) || (isNeeded && role === "admin");
  const gained = due.filter((role) => !person.roles.includes(role));
  const withheld = gained.filter((role) => countsInQuorum(control, role));
  const roles = [...person.roles.filter(stays), ...gained.filter((role) => !withheld.includes(role))];
  const edited = makeChange(control, editPrincipal, { actor: null, input: { id: person.id, roles } });
  if (isRefusal(edited)) return edited;
  storeIdentity(control, {
    issuer,
    subject,
    person: person.id,
    groups,
    roles: isNeeded ? [...due, "admin"] : due,
  });
  if (isNeeded)
    return {
      notice: "Your groups no longer make you an admin. You stay one while there are too few others.",
    };
  if (withheld.length === 0) return { notice: null };
  const waiting = putBeforeAdmins(control, promoteByGroup, { principal: person.id, issuer, roles: withheld });
  const way = waiting?.detail ?? `An admin can run: countersign principals edit ${person.id}`;
  return {
    notice: `Under admin_quorum, a group alone does not give the role ${withheld.join(" or ")}. ${way}`,
  };
}

function personOf(control: ControlScope, account: ProviderAccount): Principal | Refusal {
  const known = control.snapshot.principals.get(
    identityAt(control, account.issuer, account.subject)?.person ?? "",
  );
  if (known?.active) return known;
  if (account.groups.length === 0) return NO_GROUP;
  const person = linkByEmail(control, account) ?? known;
  if (isRefusal(person) || person?.active) return person;
  if (person) return refuse("forbidden", `"${person.id}" has been deactivated.`);
  const roles = rolesOfGroups(control.snapshot, account.groups).filter(
    (role) => !countsInQuorum(control, role),
  );
  const made = makeChange(control, registerAtSignIn, { actor: null, input: { account, roles } });
  return isRefusal(made) ? made : made.result;
}

/** Each step is a commit of its own, since the next reads the snapshot that it leaves. */
function signIn(
  control: ControlScope,
  settings: SignInSettings,
  account: ProviderAccount,
  started: Ticket<"oidc">,
): ProviderLogin | Refusal {
  const person = control.commit(() =>
    spendOnce(control, started)
      ? personOf(control, account)
      : refuse("bad_request", "This sign-in is over. Start again."),
  );
  if (isRefusal(person)) return person;
  const followed = control.commit(() => followGroups(control, settings, person, account));
  if (isRefusal(followed)) return followed;
  const { issuer, groups } = account;
  if (groups.length === 0) {
    for (const { id: key_id } of person.keys.filter(({ label }) => label === CLI_KEY_LABEL))
      control.commit(() => makeChange(control, revokeKey, { actor: null, input: { id: person.id, key_id } }));
    return NO_GROUP;
  }
  // The login ends by `reauthenticate`, so that reconnecting a host goes through the provider again.
  const lasts = Math.min(
    LOGIN_LASTS,
    Math.max(SHORTEST_LOGIN, settings.agents?.reauthenticate ?? LOGIN_LASTS),
  );
  const login = control.commit(() => recordLogin(control, person.id, lasts, { issuer, groups }));
  return { ...followed, login: { ...login, issuer } };
}

/** The Worker has verified the provider's answer. Someone with no group is refused, and still loses their roles. */
export async function openProviderLogin(
  control: ControlScope,
  { account: claimed, started }: { account: ProviderAccount; started: Ticket<"oidc"> },
): Promise<ProviderLogin | Refusal> {
  const settings = signInSettings(control.snapshot);
  if (!settings?.oidc || hashJson(settings.oidc) !== started.settings)
    return refuse("conflict", "The gateway's sign-in settings have just changed. Start again.");
  const account = {
    ...claimed,
    groups: Object.keys(settings.roles).filter((one) => claimed.groups.includes(one)),
  };
  const opened = signIn(control, settings, account, started);
  await awaitShards(control);
  return opened;
}
