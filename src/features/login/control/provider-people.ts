import { randomBytes } from "node:crypto";
import { signInSettings } from "../../../app/sign-in.ts";
import type { Change } from "../../../kernel/control/change.ts";
import { publishChanged } from "../../../kernel/control/people.ts";
import { enrol, findPrincipal } from "../../../kernel/control/principals.ts";
import type { ControlSnapshot } from "../../../kernel/control/snapshot.ts";
import { isOwner } from "../../../kernel/model/action/quorum.ts";
import { ADMINS, type Principal } from "../../../kernel/model/principal.ts";
import { isRefusal, refuse } from "../../../kernel/model/refusal.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import type { ProviderAccount } from "../oidc/claims.ts";
import { identityAt, identityOfPerson, storeIdentity } from "./identities.ts";

// The changes that a sign-in makes to people.

export function rolesOfGroups(snapshot: ControlSnapshot, groups: string[]): string[] {
  const mapping = Object.entries(signInSettings(snapshot)?.roles ?? {});
  return [...new Set(mapping.flatMap(([group, roles]) => (groups.includes(group) ? roles : [])))];
}

/**
 * The name before the @ of a verified address. Any other gets a random end, and so does one that is taken
 * or that an agent names as its owner: nobody becomes an owner by choosing what to be called.
 */
function newPersonId({ principals }: ControlSnapshot, { email, nickname }: ProviderAccount): string {
  const [local = ""] = (email ?? nickname).toLowerCase().split("@");
  const name =
    local
      .match(/[a-z0-9][\w.+-]{0,59}/g)
      ?.join("-")
      .slice(0, 60) ?? "person";
  const isTaken = (id: string): boolean =>
    [...principals.values()].some((one) => one.id.toLowerCase() === id || isOwner(id, one.owner));
  if (email && !isTaken(name)) return name;
  for (;;) {
    const id = `${name}-${randomBytes(3).toString("hex")}`;
    if (!isTaken(id)) return id;
  }
}

export const registerAtSignIn: Change<{ account: ProviderAccount; roles: string[] }, Principal> = {
  operation: "gate.principal.register",
  access: ADMINS,
  plan(control, { input: { account, roles }, now }) {
    const id = newPersonId(control.snapshot, account);
    const isFree = ![...control.snapshot.principals.values()].some(
      (one) => one.active && one.email === account.email,
    );
    const email = (isFree && account.email) || undefined;
    return {
      details: { principal: id, kind: "person", roles, owner: null, issuer: account.issuer },
      apply(publication) {
        const person = enrol(control, publication, {
          id,
          kind: "person",
          roles,
          email,
          created_at: timestamp(now),
        });
        publication.principal(person);
        return person;
      },
    };
  },
};

export interface AccountLink {
  principal: string;
  issuer: string;
  subject: string;
  email: string;
}

/** Lets an account sign in as a registered person who has its verified address. */
export const linkAccount: Change<AccountLink, null> = {
  operation: "gate.sign_in.link",
  access: ADMINS,
  plan(control, { input: { principal, issuer, subject, email } }) {
    const { principals } = control.snapshot;
    const person = principals.get(principal);
    const holder = principals.get(identityAt(control, issuer, subject)?.person ?? "");
    if (
      !person?.active ||
      person.email !== email ||
      holder?.active ||
      identityOfPerson(control, issuer, principal)
    )
      return refuse("conflict", "The person or the account has changed since that sign-in.");
    return {
      details: { principal, issuer, subject },
      needsQuorum: true,
      onlyAdds: true,
      apply() {
        storeIdentity(control, { issuer, subject, person: principal, groups: [], roles: [] });
        return null;
      },
    };
  },
};

/** Gives roles that a group may not give by itself, if the person's last sign-in still showed that group. */
export const promoteByGroup: Change<{ principal: string; issuer: string; roles: string[] }, null> = {
  operation: "gate.sign_in.promote",
  access: ADMINS,
  plan(control, { input: { principal, issuer, roles } }) {
    const { snapshot } = control;
    const person = findPrincipal(snapshot, principal);
    if (isRefusal(person)) return person;
    const groups = identityOfPerson(control, issuer, principal)?.groups ?? [];
    const due = rolesOfGroups(snapshot, groups);
    if (!person.active || !roles.every((role) => due.includes(role)))
      return refuse("conflict", `"${principal}" is no longer in a group that gives this.`);
    return {
      details: { principal, roles, groups },
      needsQuorum: true,
      apply(publication) {
        publishChanged(snapshot, publication, person, {
          ...person,
          roles: [...new Set([...person.roles, ...roles])],
        });
        return null;
      },
    };
  },
};
