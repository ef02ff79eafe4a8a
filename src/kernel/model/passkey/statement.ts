import * as z from "zod";
import { canonicalJson } from "../json/canonical.ts";
import { assertionSchema, challengeFor, passkeyCredentialSchema } from "./assertion.ts";

/** What a person signs. One touch can cover a batch, so it lists the actions. */
const statementSchema = z.strictObject({
  type: z.literal("countersign.ruling"),
  person: z.string(),
  decision: z.enum(["approve", "deny"]),
  actions: z.array(z.strictObject({ id: z.string(), action_hash: z.string() })).min(1),
  nonce: z.string(),
});

/** What a receipt keeps as an approval's `passkey`: all that is needed to check it again. */
export const signedVoteSchema = z.strictObject({
  statement: statementSchema,
  ...passkeyCredentialSchema.shape,
  ...assertionSchema.shape,
});

export type Statement = z.infer<typeof statementSchema>;
export type SignedVote = z.infer<typeof signedVoteSchema>;

/** The challenge's bytes are the SHA-256 of the statement's canonical JSON. */
export function statementChallenge(statement: Statement): string {
  return challengeFor(canonicalJson(statement));
}
