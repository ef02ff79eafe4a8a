import { z } from "zod";
import type { JsonObject } from "../../kernel/model/json/value.ts";
import { compileExpression, type Expression } from "../../kernel/model/policy/cel/expression.ts";
import { toCel } from "../../kernel/model/policy/cel/values.ts";
import type { PolicyKeys } from "../../kernel/model/policy/keys.ts";
import { NOT_A_ZONE } from "../../kernel/model/policy/operation.ts";
import { agentIdSchema, expression, secureUrl } from "../../kernel/model/policy/schema/common.ts";

/** A policy's settings are compared as JSON, in which this is only its source. */
class ClaimsTest {
  readonly source: string;
  readonly #expression: Expression;

  constructor(expression: Expression) {
    this.source = expression.source;
    this.#expression = expression;
  }

  accepts(claims: JsonObject): boolean {
    const result = this.#expression.evaluate({ claims: toCel(claims) });
    return "value" in result && result.value === true;
  }
}

const condition = expression.transform((source, context) => {
  const compiled = compileExpression(source, { claims: null });
  // An issuer such as a public CI service signs tokens for everyone, with any audience that they ask for.
  const problems = Array.isArray(compiled)
    ? compiled
    : compiled.reads.length === 0
      ? ["must test the token's claims"]
      : compiled.unknownZones.map((zone) => `"${zone}" ${NOT_A_ZONE}`);
  for (const message of problems) context.addIssue({ code: "custom", message });
  return Array.isArray(compiled) ? z.NEVER : new ClaimsTest(compiled);
});

const publicKey = z.looseObject({
  kty: z.enum(["RSA", "EC", "OKP"]),
  d: z.never({ error: "is a private key; give only the public part" }).optional(),
});

const workloadSchema = z
  .strictObject({
    iss: z.string().min(1).max(500),
    jwks_url: secureUrl.optional(),
    jwks: z.object({ keys: z.array(publicKey).min(1).max(16) }).optional(),
    agent: agentIdSchema,
    when: condition,
  })
  .refine(({ jwks, jwks_url }) => !jwks !== !jwks_url, { error: "needs one of jwks_url and jwks" });

export type Workload = z.infer<typeof workloadSchema>;

export const workloadKeys = {
  shape: { workloads: z.array(workloadSchema).max(200).default([]) },
} satisfies PolicyKeys;
