import * as z from "zod";
import { canonicalJson } from "../json/canonical.ts";
import { assertionProblem, type PasskeyCredential, passkeyCredentialSchema } from "../passkey/assertion.ts";
import { type Statement, signedVoteSchema, statementChallenge } from "../passkey/statement.ts";
import { quoted } from "../text.ts";

const text = z.string();

const receiptSchema = z.object({
  operation: text.nullish(),
  requester: text,
  execution_status: text,
  verification_status: text,
  action_id: text.nullish(),
  action_hash: text.nullish(),
  approvals: z.array(z.object({ approver: text, passkey: z.unknown() })).default([]),
  details: z.record(text, z.unknown()).nullish(),
});

const enrolmentSchema = passkeyCredentialSchema.extend({ principal: text });

type CheckedReceipt = z.infer<typeof receiptSchema>;

interface Claim {
  person: string;
  decision: Statement["decision"];
  passkey: unknown;
}

function claimsIn({ operation, requester, approvals, details }: CheckedReceipt): Claim[] {
  const claims = approvals.map(
    ({ approver, passkey }): Claim => ({ person: approver, decision: "approve", passkey }),
  );
  if (operation === "gate.action.deny")
    claims.push({ person: requester, decision: "deny", passkey: details?.passkey });
  return claims.filter(({ passkey }) => passkey);
}

function covers(statement: Statement, receipt: CheckedReceipt): boolean {
  // Only a verified receipt says that what ran is what was approved.
  const mustMatch = receipt.verification_status === "verified";
  return statement.actions.some(
    ({ id, action_hash }) => id === receipt.action_id && (!mustMatch || action_hash === receipt.action_hash),
  );
}

function enrolmentKey(person: string, { credential_id, public_key, origin }: PasskeyCredential): string {
  return canonicalJson([person, credential_id, public_key, origin]);
}

/**
 * Checks the passkey assertions in a stream of receipts whose own signatures hold. Ledgers may come in
 * any order, so enrolments are matched at the end. It remembers passkeys, and no receipts.
 */
export class PasskeyCheck<Place> {
  /** How many assertions it has checked. An approval is in several receipts, and counts in each. */
  checked = 0;
  readonly #enrolled = new Set<string>();
  readonly #firstUse = new Map<string, { person: string; place: Place }>();

  /** What is wrong with this receipt's passkeys, or null. `place` comes back from `finish`. */
  feed(json: unknown, place: Place): string | null {
    const receipt = receiptSchema.safeParse(json).data;
    if (!receipt) return "The receipt's approvals are malformed.";
    if (receipt.operation === "gate.passkey.enrol" && receipt.execution_status === "succeeded") {
      const enrolment = enrolmentSchema.safeParse(receipt.details).data;
      if (!enrolment) return "The enrolment does not hold a public key.";
      this.#enrolled.add(enrolmentKey(enrolment.principal, enrolment));
    }
    for (const claim of claimsIn(receipt)) {
      const problem = this.#check(claim, receipt, place);
      if (problem) return `The passkey assertion of ${quoted(claim.person)} ${problem}.`;
    }
    return null;
  }

  /** The first use of a passkey that no receipt enrols for that person, or null. */
  finish(): { place: Place; problem: string } | null {
    const [, use] = [...this.#firstUse].find(([key]) => !this.#enrolled.has(key)) ?? [];
    if (!use) return null;
    return {
      place: use.place,
      problem: `The ledger has no enrolment of the passkey that signed for ${quoted(use.person)}.`,
    };
  }

  #check({ person, decision, passkey }: Claim, receipt: CheckedReceipt, place: Place): string | null {
    const signed = signedVoteSchema.safeParse(passkey).data;
    if (!signed) return "is malformed";
    if (signed.statement.person !== person) return "is someone else's";
    if (signed.statement.decision !== decision) return "is for the opposite decision";
    if (!covers(signed.statement, receipt)) return "is for another action";
    const problem = assertionProblem(signed, signed, statementChallenge(signed.statement));
    if (problem) return problem;
    const key = enrolmentKey(person, signed);
    if (!this.#firstUse.has(key)) this.#firstUse.set(key, { person, place });
    this.checked++;
    return null;
  }
}
