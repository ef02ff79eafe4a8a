import * as z from "zod";
import { DAY, HOUR } from "../../time.ts";
import type { PolicyKeys } from "../keys.ts";
import { anyUpstreamSchema } from "./any-upstream.ts";
import { duration, expression, name, operationPatterns } from "./common.ts";
import { identifier } from "./operation.ts";
import { retentionKeys } from "./retention.ts";
import { budgetSchema, riskSchema, ruleSchema, sessionsSchema } from "./rules.ts";

const coordinate = z.string().regex(/^[\w-]{43}$/, "must be 32 bytes in base64url");
const publicPart = {
  kid: z.string().optional(),
  d: z.never({ error: "is a private key; give only the public part" }).optional(),
};

// `alg` and the like are dropped: the curve fixes the algorithm, and exporters disagree on its name.
const issuerKeySchema = z.discriminatedUnion("crv", [
  z.object({ kty: z.literal("OKP"), crv: z.literal("Ed25519"), x: coordinate, ...publicPart }),
  z.object({ kty: z.literal("EC"), crv: z.literal("P-256"), x: coordinate, y: coordinate, ...publicPart }),
]);

const issuerSchema = z.strictObject({
  iss: z
    .string()
    .min(1)
    .max(256)
    .refine((iss) => !iss.startsWith("countersign:"), "is reserved for gateways"),
  operations: operationPatterns,
  jwks: z.object({ keys: z.array(issuerKeySchema).max(16) }),
});

export const policySchema = z.strictObject({
  gateway: z.string().regex(/^[A-Za-z0-9][\w.-]{0,63}$/, "must be letters, digits and _ . -, at most 64"),
  upstreams: z.record(name, anyUpstreamSchema).default({}),
  risk: riskSchema.prefault({}),
  conditions: z.record(identifier, expression).default({}),
  sessions: sessionsSchema.optional(),
  memory_for: duration(366 * DAY).default(DAY),
  rules: z.array(ruleSchema).default([]),
  budgets: z.array(budgetSchema).default([]),
  issuers: z.array(issuerSchema).default([]),
  admin_quorum: z.int().min(1).max(5).default(1),
  visibility: z.enum(["everyone", "involved"]).default("everyone"),
  max_pending: z.int().min(1).max(10_000).default(100),
  deny_for: duration(30 * DAY).default(HOUR),
  ...retentionKeys,
});

export type PolicyDocument = z.infer<typeof policySchema>;
export type UpstreamDocument = PolicyDocument["upstreams"][string];

export function policySchemaWith(features: PolicyKeys[]): z.ZodType<PolicyDocument> {
  const added: object = Object.assign({}, ...features.map(({ shape }) => shape));
  return z.strictObject({ ...policySchema.shape, ...added });
}
