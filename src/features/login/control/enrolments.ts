import { acknowledged, type Change, type Changed, makeChange } from "../../../kernel/control/change.ts";
import { findPasskey, type Passkey, passkeysOf } from "../../../kernel/control/passkeys.ts";
import type { Actor, ControlScope } from "../../../kernel/control/scope.ts";
import { newId } from "../../../kernel/model/ids.ts";
import type { PasskeyCredential } from "../../../kernel/model/passkey/assertion.ts";
import { ADMINS, PEOPLE, stillStands } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { quoted } from "../../../kernel/model/text.ts";
import { DAY, timestamp } from "../../../kernel/model/time.ts";
import { sealTicket } from "../../../kernel/model/token/ticket.ts";
import { documents, type Schema } from "../../../kernel/runtime/sql.ts";

const LINK_LASTS = DAY;
const MAX_PASSKEYS = 10;

// One row a person: a new link ends the one before it.
export const enrolmentsSchema: Schema = {
  name: "enrolments",
  steps: ["CREATE TABLE enrolment_links (person TEXT PRIMARY KEY, doc TEXT NOT NULL) WITHOUT ROWID"],
};

interface Link {
  id: string;
  /** The link dies with this admin, or with the key that they used. */
  issuer: Actor;
}

export interface IssuedLink {
  ticket: string;
  expiresAt: number;
}

export const LINK_ENDED = refuse(
  "forbidden",
  "This link has been used, has expired or was replaced. Ask an admin for a new one.",
);

export const issueEnrolment: Change<{ id: string; keyId: string | null }, IssuedLink> = {
  operation: "gate.enrolment.issue",
  access: ADMINS,
  plan({ snapshot, sql, keyring }, { input: { id, keyId }, by, now }) {
    const person = snapshot.principals.get(id);
    if (!person) return refuse("not_found", `There is no principal ${quoted(id)}.`);
    if (person.kind !== "person")
      return refuse("bad_request", `"${id}" is not a person, and cannot sign in.`);
    if (!person.active) return refuse("conflict", `"${id}" has been deactivated.`);
    if (snapshot.get(passkeysOf(id)).length >= MAX_PASSKEYS)
      return refuse("conflict", `A person may have ${MAX_PASSKEYS} passkeys. Remove one first.`);
    const link: Link = { id: newId("enr"), issuer: { id: by, keyId } };
    const expiresAt = now + LINK_LASTS;
    return {
      details: { principal: id, enrolment_id: link.id },
      needsQuorum: true,
      revealsSecret: true,
      // Only Control reads links, so ending the earlier one concerns no snapshot.
      onlyAdds: true,
      identity: id,
      apply() {
        sql.run("INSERT OR REPLACE INTO enrolment_links VALUES (?, ?)", id, JSON.stringify(link));
        const ticket = { link: link.id, person: id, expiresAt };
        return { ticket: sealTicket(keyring().macKey, "enrolment", ticket), expiresAt };
      },
    };
  },
};

export interface LinkClaim {
  link: string;
  person: string;
}

export function isLinkOpen({ sql, snapshot }: ControlScope, claim: LinkClaim): boolean {
  const [link] = documents<Link>(sql, "SELECT doc FROM enrolment_links WHERE person = ?", claim.person);
  return (
    link?.id === claim.link &&
    stillStands(snapshot.principals.get(claim.person), null) &&
    stillStands(snapshot.principals.get(link.issuer.id), link.issuer.keyId)
  );
}

type Enrolment = LinkClaim & { credential: PasskeyCredential; label: string };

const enrol: Change<Enrolment, Passkey> = {
  operation: "gate.passkey.enrol",
  access: PEOPLE,
  plan(control, { input, now }) {
    const { snapshot, sql } = control;
    const { person, link, credential, label } = input;
    if (!isLinkOpen(control, input)) return LINK_ENDED;
    if (findPasskey(snapshot, credential.credential_id))
      return refuse("conflict", "This passkey is enrolled already.");
    const passkey = { ...credential, id: newId("pk"), label, created_at: timestamp(now) };
    return {
      details: { principal: person, enrolment_id: link, passkey_id: passkey.id, ...credential },
      onlyAdds: true,
      apply(publication) {
        sql.run("DELETE FROM enrolment_links WHERE person = ?", person);
        publication.set(passkeysOf(person), [...snapshot.get(passkeysOf(person)), passkey]);
        return passkey;
      },
    };
  },
};

/** Spends the link. The Worker has checked its ticket and the new credential. */
export async function enrolPasskey(control: ControlScope, input: Enrolment): Promise<Passkey | Refusal> {
  const changed: Changed<Passkey> | Refusal = await acknowledged(control, () =>
    makeChange(control, enrol, { actor: { id: input.person, keyId: null }, input }),
  );
  return isRefusal(changed) ? changed : changed.result;
}
