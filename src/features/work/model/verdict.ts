import * as z from "zod";
import { hashJson } from "../../../kernel/model/hash.ts";
import type { PublicJwk } from "../../../kernel/model/principal.ts";
import { importPublicKey, type Signer, verifySignature } from "../../../kernel/model/token/signing.ts";

/** Signed with the rest, so that nothing else which a verifier signs can pass for a verdict. */
const VERDICT_TYPE = "countersign.work.verdict";
export const MAX_LISTED_FINDINGS = 200;
export const MAX_MESSAGE_LENGTH = 400;
export const MAX_COMMENT_LENGTH = 500;

export type VerifierPhase = 1 | 2;

// Verdicts go into the ledger for good, so their texts are short, and name no target or parameter.
const text = z.string().max(200);
const hash = z.string().regex(/^sha256:[0-9a-f]{64}$/, "must be sha256: and 64 hex digits");

const findingSchema = z.strictObject({
  code: z.string().regex(/^[a-z][a-z0-9_]{0,39}$/, "must be a word in snake_case"),
  message: z.string().max(MAX_MESSAGE_LENGTH),
  receipt_id: text.optional(),
});
export type WorkFinding = z.infer<typeof findingSchema>;

const findingsSchema = z
  .strictObject({ count: z.int().min(0), first: z.array(findingSchema).max(MAX_LISTED_FINDINGS) })
  .refine(
    ({ count, first }) => first.length === Math.min(count, MAX_LISTED_FINDINGS),
    `must list all that it counts, up to ${MAX_LISTED_FINDINGS}`,
  );
export type WorkFindings = z.infer<typeof findingsSchema>;

export const opinionSchema = z.object({
  fits: z.boolean().describe("Whether the description fits the evidence."),
  original: z.boolean().describe("Whether it adds anything to a list of the calls."),
  comment: z.string().max(MAX_COMMENT_LENGTH),
});

const proseSchema = z.strictObject({ judged_by: z.literal("model"), reviewer: text, ...opinionSchema.shape });
export type ProseOpinion = z.infer<typeof proseSchema>;

const common = {
  type: z.literal(VERDICT_TYPE),
  work_id: text,
  verifier: text,
  computed_hash: hash.nullable().describe("H of the bytes that it got; null if they have no one reading."),
  signed_at: z.iso.datetime(),
  signature: text.describe("Ed25519 over the text of H(every other member), in base64url."),
};

const integritySchema = z.strictObject({ ...common, phase: z.literal(1) });
const authenticitySchema = z.strictObject({
  ...common,
  phase: z.literal(2),
  receipts_checked: z.int().min(0),
  failures: findingsSchema,
  flags: findingsSchema,
  prose: proseSchema.nullable(),
});

export const verdictSchema = z.discriminatedUnion("phase", [integritySchema, authenticitySchema]);
export type WorkVerdict = z.infer<typeof verdictSchema>;

type Envelope = "type" | "work_id" | "verifier" | "signed_at" | "signature";
export type IntegrityResult = Omit<z.infer<typeof integritySchema>, Envelope>;
export type AuthenticityResult = Omit<z.infer<typeof authenticitySchema>, Envelope>;

export function signVerdict(
  facts: (IntegrityResult | AuthenticityResult) & Pick<WorkVerdict, "work_id" | "verifier" | "signed_at">,
  signer: Signer,
): WorkVerdict {
  const unsigned = { type: VERDICT_TYPE, ...facts } as const;
  return { ...unsigned, signature: signer.sign(hashJson(unsigned)) };
}

export function isSignedBy({ signature, ...unsigned }: WorkVerdict, key: PublicJwk): boolean {
  return verifySignature(importPublicKey(key), hashJson(unsigned), signature);
}

/** Why a verdict fails its phase, or null. A verifier never says "pass", so no opinion can outweigh a check. */
export function failureOf(verdict: WorkVerdict, submittedHash: string | null): string | null {
  if (verdict.computed_hash === null) return "The verifier could not read the stored payload as JSON.";
  if (verdict.computed_hash !== submittedHash)
    return `The stored payload has the hash ${verdict.computed_hash}, which is not the one submitted.`;
  if (verdict.phase === 1) return null;
  const { count, first } = verdict.failures;
  if (count > 0) return `${first[0]?.message}${count > 1 ? ` And ${count - 1} more.` : ""}`;
  return verdict.prose?.fits === false
    ? "A model judged that the description does not fit the evidence."
    : null;
}
