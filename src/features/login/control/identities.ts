import type { ControlScope } from "../../../kernel/control/scope.ts";
import { documents, type Schema } from "../../../kernel/runtime/sql.ts";

// An account is one person's, and a person has one account at each provider.
export const identitiesSchema: Schema = {
  name: "identities",
  steps: [
    "CREATE TABLE identities (issuer TEXT, subject TEXT, person TEXT NOT NULL, doc TEXT NOT NULL, PRIMARY KEY (issuer, subject), UNIQUE (person, issuer)) WITHOUT ROWID",
  ],
};

/** A person's account at an identity provider, as of their last sign-in. */
export interface LinkedIdentity {
  issuer: string;
  subject: string;
  person: string;
  /** Those that the policy named. With none, the person is shut out. */
  groups: string[];
  /** What those groups stood for, so that a role goes even after the policy has stopped naming it. */
  roles: string[];
}

export function identityAt(
  { sql }: ControlScope,
  issuer: string,
  subject: string,
): LinkedIdentity | undefined {
  const query = "SELECT doc FROM identities WHERE issuer = ? AND subject = ?";
  return documents<LinkedIdentity>(sql, query, issuer, subject)[0];
}

export function identityOfPerson(
  { sql }: ControlScope,
  issuer: string,
  person: string,
): LinkedIdentity | undefined {
  const query = "SELECT doc FROM identities WHERE person = ? AND issuer = ?";
  return documents<LinkedIdentity>(sql, query, person, issuer)[0];
}

export function storeIdentity({ sql }: ControlScope, identity: LinkedIdentity): void {
  const { issuer, subject, person } = identity;
  sql.run(
    "INSERT OR REPLACE INTO identities VALUES (?, ?, ?, ?)",
    issuer,
    subject,
    person,
    JSON.stringify(identity),
  );
}
