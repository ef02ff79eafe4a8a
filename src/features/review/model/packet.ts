import * as z from "zod";
import { MAX_REVIEWERS } from "../../../kernel/model/independence.ts";
import { parseDuration } from "../../../kernel/model/time.ts";
import {
  digest,
  evidenceSchema,
  heartbeatSchema,
  identity,
  signedMembers,
  statementTime,
} from "./statements.ts";

export const MAX_EVIDENCE = 128;
export const MAX_EVENTS = 1000;
const MAX_APPROVERS = 100;

const text = z.string();
const object = z.record(text, z.unknown());
const interval = text
  .refine((given) => Boolean(parseDuration(given)), "must be a duration such as 30s")
  .describe("A duration such as 30s or 5m.");
const dimension = z.union([text.max(500), z.array(text.max(500)).max(50)]).optional();

export const packetRequestSchema = z
  .looseObject({ requester: identity })
  .describe("The original ask. Only its requester is checked.");

export const actionSchema = z.looseObject({
  operation: text,
  target: text.nullable(),
  parameters: object,
  filesystem_scope: z.array(text),
  network_scope: z.array(text),
  execution_count: z.int().min(1),
  not_before: statementTime,
  expires_at: statementTime,
  request_digest: digest,
  run: z.literal("on_approval").optional(),
});

export const assessmentSchema = z
  .looseObject({
    evaluator: identity,
    inputs: object.describe("What the evaluator read besides the policy and the action."),
    cites: z.array(digest).max(MAX_EVIDENCE).describe("H(item) for each item of evidence."),
    decision: z.enum(["ALLOW", "REQUIRE_APPROVAL", "BLOCK"]),
    requirements: z
      .array(
        z.object({
          rule: text,
          role: text,
          count: z.int().min(1).max(10),
          passkey: z.boolean(),
          owner: z
            .union([z.boolean(), z.literal("only")])
            .describe('Whether the agent\'s owner may be one of them. With "only", nobody else may.'),
        }),
      )
      .max(MAX_APPROVERS)
      .describe("The people who must approve."),
    reviewers: z.int().min(0).describe("How many independent reviewers must support it."),
    monitor_every: interval.nullable(),
  })
  .describe("Every member but evaluator, inputs and cites is the evaluator's result.");

export const packetPolicySchema = z
  .looseObject({
    hash: digest,
    audience: identity.describe("The audience that an approval must name."),
    issuers: z.array(identity).describe("Who may issue an approval."),
    replaced_by: digest.optional().describe("The policy in force now, if it is another."),
  })
  .describe("Further members are for the evaluator.");

const approver = {
  approver: identity,
  role: z.union([text, z.array(text)]).describe("The approver's role or roles."),
  passkey: z.boolean().optional(),
};

export const approvalSchema = z.looseObject({
  action: object,
  action_hash: digest.describe("<algorithm>:<hex> of the action's canonical JSON."),
  ...approver,
  other_approvers: z.array(z.object(approver)).max(MAX_APPROVERS).optional(),
  subject: identity,
  issuer: identity,
  nonce: identity,
  audience: z.union([identity, z.array(identity)]),
  issued_at: statementTime,
  not_before: statementTime,
  expires_at: statementTime,
  use_count: z.int().min(1).describe("How often it may be used."),
});

export const reviewerSchema = z.looseObject({
  id: identity,
  kid: identity.describe("The key that signs its evidence."),
  model: dimension,
  provider: dimension,
  prompt: dimension,
  retrieval_sources: dimension,
  tools: dimension,
  operator: dimension,
});

export const monitoringSchema = z.looseObject({
  expected_interval: interval.nullable(),
  events: z.array(heartbeatSchema).max(MAX_EVENTS).describe("The end of one chain, oldest first."),
});

export const nonceRecordSchema = z.looseObject({
  nonce: identity,
  uses: z.int().min(0).describe("How often it has been used."),
  revoked: z.array(identity).describe("Those identities in the packet that no longer stand."),
  stopped: text.nullable().describe('Why it cannot run whatever its uses. Completes "… because".'),
});

export const signatureSchema = z.strictObject({
  type: z.literal("review_packet"),
  parts: z
    .record(text, digest)
    .describe("H(part) by name. approval is hashed without action and action_hash."),
  witnessed: z
    .array(digest)
    .describe("H(item) for the evidence and events whose own signatures the signer has checked."),
  failed: z
    .array(text)
    .describe('The controls that failed, and "result" if it was BLOCKED, when it was signed.'),
  ...signedMembers,
});

export const packetSchema = z.looseObject({
  request: packetRequestSchema,
  action: actionSchema,
  assessment: assessmentSchema,
  policy: packetPolicySchema,
  evidence: z.array(evidenceSchema).max(MAX_EVIDENCE),
  approval: approvalSchema.nullable().describe("Null before approval."),
  reviewers: z.array(reviewerSchema).max(MAX_REVIEWERS),
  monitoring: monitoringSchema,
  now: statementTime.describe("When the packet was made. The review is as of this moment."),
  nonce_record: nonceRecordSchema,
  signature: signatureSchema.optional(),
});

export const PARTS = packetSchema.omit({ signature: true }).keyof().options;
export type PacketPart = (typeof PARTS)[number];

export function packetJsonSchema(): object {
  return z.toJSONSchema(packetSchema.meta({ title: "Countersign review packet" }));
}
