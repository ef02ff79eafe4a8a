import * as z from "zod";
import { DAY } from "../../time.ts";
import { duration, expression, modifier, name } from "./common.ts";

export const FIELD_TYPES = ["string", "integer", "number", "boolean", "list", "object"] as const;
export type FieldType = (typeof FIELD_TYPES)[number];

const fieldName = z.string().min(1).max(200);

/** Whether the service deduplicates by `Idempotency-Key`, or for how long. `true` is 24 hours. */
export const idempotent = z.union([z.boolean(), duration(30 * DAY)], {
  error: "must be true, false or a duration such as 1h",
});

export const MAX_FACTS = 4;

/** A name that CEL can write after a dot. */
export const identifier = z
  .string()
  .regex(/^[A-Za-z]\w{0,63}$/, "must be letters, digits and _, starting with a letter");

const values = z.record(z.string().min(1).max(200), expression).default({});

/** A read that the gateway makes by itself. The values are CEL. */
const lookUpSchema = z.strictObject({
  call: z.string().min(1).max(200),
  path: values,
  query: values,
  body: values,
  arguments: values,
});

/** What any protocol's operation can declare. */
export const operationSchema = z.strictObject({
  type: name.default("write"),
  target: expression.optional(),
  /** The target is put in lower case, for a service to which `CH_A` is `ch_a`. */
  target_ignores_case: z.boolean().default(false),
  amount: expression.optional(),
  currency: expression.optional(),
  summary: expression.optional(),
  facts: z
    .record(identifier, lookUpSchema)
    .refine((facts) => Object.keys(facts).length <= MAX_FACTS, `may have ${MAX_FACTS} look-ups at most`)
    .default({}),
  remember: z.record(identifier, expression).default({}),
  hide: z
    .array(
      z
        .string()
        .regex(
          /^(\[\]\.)?[^.[\]*\s]+(\[\])*(\.[^.[\]*\s]+(\[\])*)*$/,
          'must be a path such as "card.number" or "refunds[].secret"',
        ),
    )
    .max(100)
    .default([]),
  /** What it was before it was split off or retyped. Kills, budgets and restricting rules for that still match it. */
  formerly: z.strictObject({ name: z.string().min(1).max(128).optional(), type: name.optional() }).optional(),
  idempotent: idempotent.optional(),
  description: z.string().max(2000).optional(),
  sensitivity: modifier.optional(),
  fields: z.record(fieldName, z.enum(FIELD_TYPES)).default({}),
  required: z.array(fieldName).default([]),
});

export type OperationDocument = z.infer<typeof operationSchema>;

export const operationName = z
  .string()
  .regex(/^[\w][\w./-]{0,127}$/, "must be letters, digits and _ . / -, at most 128");
