import * as z from "zod";
import { hashJson } from "../../../kernel/model/hash.ts";
import type { Signer } from "../../../kernel/model/token/signing.ts";

export const statementTime = z.iso.datetime({
  offset: true,
  error: "must be a time such as 2026-01-31T09:00:00Z",
});
export const digest = z.string().min(1).max(300);
export const identity = z.string().min(1).max(300);

export const signedMembers = {
  kid: z.string().max(300).describe("Names the signing key."),
  signature: z
    .string()
    .max(100)
    .describe("Ed25519 over the UTF-8 text of H(every other member), in base64url."),
};

const places = z.array(z.string().max(2048)).max(100);

const scopeSchema = z
  .strictObject({
    target: z.string().max(2048).nullable(),
    filesystem_scope: places,
    network_scope: places,
    execution_count: z.int().min(1),
  })
  .partial();

export const evidenceSchema = z.strictObject({
  type: z.literal("evidence"),
  reviewer: identity,
  action_hash: digest,
  request_digest: digest.describe("A refutation also holds against later actions for the same request."),
  stance: z.enum(["supports", "refutes"]),
  statement: z.string().min(1).max(4000),
  scope: scopeSchema.optional().describe("The most that the reviewer looked at."),
  issued_at: statementTime,
  expires_at: statementTime.optional(),
  ...signedMembers,
});

export const heartbeatSchema = z.strictObject({
  type: z.literal("heartbeat"),
  monitor: identity,
  agent: identity,
  sequence: z.int().min(0).describe("0 starts a new chain."),
  previous_hash: digest.nullable().describe("H(the event before, with its signature). Null at 0."),
  at: statementTime,
  ...signedMembers,
});

export type Evidence = z.infer<typeof evidenceSchema>;
export type Heartbeat = z.infer<typeof heartbeatSchema>;
export type Scope = z.infer<typeof scopeSchema>;

/** A statement as far as it could be read. `unknown` means that no trusted key speaks for or against it. */
export type CheckedStatement<Statement> = Partial<Statement> & {
  hash: string;
  authenticity: "authentic" | "forged" | "unknown";
};

/** The text that a statement's signature covers. Its `type` keeps one kind from passing for another. */
export function signedText(statement: object): string {
  return hashJson({ ...statement, signature: undefined });
}

export function signStatement<Statement extends { type: string }>(
  signer: Signer,
  statement: Statement,
): Statement & { kid: string; signature: string } {
  const named = { ...statement, kid: signer.kid };
  return { ...named, signature: signer.sign(signedText(named)) };
}

/** For a statement whose signature was checked when it arrived. */
export function accepted<Statement extends object>(statement: Statement): CheckedStatement<Statement> {
  return { ...statement, hash: hashJson(statement), authenticity: "authentic" };
}
