import * as z from "zod";
import { MINUTE } from "../../time.ts";
import { duration, modifier, secretName, secureUrl } from "./common.ts";
import { operationName, operationSchema } from "./operation.ts";

const MIB = 1024 * 1024;
export const DEFAULT_MAX_BODY = 10 * MIB;

const headerName = z
  .string()
  .regex(/^[\w-]+$/, "must be a header's name")
  .toLowerCase();
const headerPatterns = z.array(
  z
    .string()
    .regex(/^[\w-]+\*?$/, "must be a header's name, which may end in *")
    .toLowerCase(),
);

const credentialSchema = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("bearer"), secret: secretName }),
  // Without `username`, the secret is the whole `user:password`, or a user name alone.
  z.strictObject({
    type: z.literal("basic"),
    secret: secretName,
    username: z
      .string()
      .regex(/^[^:]*$/)
      .optional(),
  }),
  z.strictObject({
    type: z.literal("header"),
    secret: secretName,
    name: headerName,
    prefix: z
      .string()
      .regex(/^[ -~]*$/)
      .default(""),
  }),
]);

export type Credential = z.infer<typeof credentialSchema>;

/** What an upstream of any protocol can declare. */
export const upstreamBasics = {
  url: secureUrl,
  credential: credentialSchema.optional(),
  sensitivity: modifier.default(0),
  mode: z.enum(["enforce", "observe"]).default("enforce"),
  max_body: z
    .int()
    .min(0)
    .max(25 * MIB)
    .default(DEFAULT_MAX_BODY),
  timeout: duration(15 * MINUTE).default(MINUTE),
  headers: z
    .strictObject({
      bind: headerPatterns.default([]),
      pass: headerPatterns.default([]),
      drop: headerPatterns.default([]),
    })
    .prefault({}),
};

export const httpUpstreamSchema = z.strictObject({
  ...upstreamBasics,
  protocol: z.literal("http").default("http"),
  operations: z
    .record(
      operationName,
      operationSchema.extend({ match: z.string(), encoding: z.enum(["json", "form"]).default("json") }),
    )
    .default({}),
});

export type HttpUpstreamDocument = z.infer<typeof httpUpstreamSchema>;
