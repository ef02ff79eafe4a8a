import * as z from "zod";
import { validate } from "../../../app/validate.ts";
import { memberSources } from "../../../kernel/model/json/members.ts";
import { EXECUTION_STATUSES } from "../../../kernel/model/ledger/receipt.ts";
import { visible } from "../../../kernel/model/text.ts";

export const MAX_SUBMISSION_BYTES = 8 * 1024 * 1024;
const MAX_CLAIMS = 50_000;
const MAX_ARTIFACTS = 1000;

// Loose, so that an agent can add members of its own. The hash covers them, and phase 2 flags them as unchecked.
const claimSchema = z.looseObject({
  operation: z.string().min(1).max(500),
  target: z.string().nullish().describe("Null for an operation that has none."),
  receipt_id: z.string().min(1).max(200),
  outcome: z.enum(EXECUTION_STATUSES).optional().describe('"succeeded" unless it says otherwise.'),
});

const artifactSchema = z.looseObject({
  name: z.string().min(1).max(500),
  sha256: z.string().regex(/^(sha256:)?[0-9a-fA-F]{64}$/, "must be 64 hex digits, with or without sha256:"),
  content: z.string().optional().describe("Text. The hash is of its UTF-8."),
});

export const payloadSchema = z.looseObject({
  continuity_seed: z.string().min(1).max(200),
  description: z.string().max(100_000),
  claims: z.array(claimSchema).max(MAX_CLAIMS),
  artifacts: z.array(artifactSchema).max(MAX_ARTIFACTS).optional(),
});

export type Payload = z.infer<typeof payloadSchema>;
export type WorkClaim = z.infer<typeof claimSchema>;
export type Artifact = z.infer<typeof artifactSchema>;

export function readPayload(value: unknown): { payload: Payload } | { problem: string } {
  if (value === undefined || value === null) return { problem: "The payload is missing." };
  const read = validate(payloadSchema, value, "is missing");
  if ("value" in read) return { payload: read.value };
  return { problem: `The payload is not well formed. ${visible(read.problems)}.` };
}

export function artifactHash({ sha256 }: Artifact): string {
  return `sha256:${sha256.slice(-64).toLowerCase()}`;
}

/** The members that no phase reads, such as `claims[].amount`. */
export function uncheckedMembers(payload: Payload): string[] {
  const beyond = ({ shape }: z.ZodObject, prefix: string, objects: object[]): string[] =>
    objects.flatMap((object) =>
      Object.keys(object).flatMap((key) => (Object.hasOwn(shape, key) ? [] : prefix + key)),
    );
  return [
    ...new Set([
      ...beyond(payloadSchema, "", [payload]),
      ...beyond(claimSchema, "claims[].", payload.claims),
      ...beyond(artifactSchema, "artifacts[].", payload.artifacts ?? []),
    ]),
  ];
}

/** A submission's `payload` object exactly as it was written, so that phase 1 reads nothing that the gateway made. */
export function payloadSource(submission: string): string {
  return memberSources(submission).find(({ key }) => JSON.parse(key) === "payload")?.value ?? "";
}
