import * as z from "zod";
import { DAY, MINUTE } from "../../time.ts";
import { PRESETS } from "../presets/index.ts";
import { duration, expression, modifier, name, runMode, secureUrl, secureUrlWithQuery } from "./common.ts";
import { credentialSchema } from "./credential.ts";
import { idempotent, operationName, operationSchema } from "./operation.ts";

const MIB = 1024 * 1024;
const DEFAULT_MAX_BODY = 10 * MIB;

const headerPatterns = z.array(
  z
    .string()
    .regex(/^[\w-]+\*?$/, "must be a header's name, which may end in *")
    .toLowerCase(),
);

/** What an upstream of any protocol can declare. */
export const upstreamBasics = {
  url: secureUrlWithQuery,
  credential: credentialSchema.optional(),
  /** For a service that wants several at once, in place of `credential`. */
  credentials: z.array(credentialSchema).min(1).max(4).optional(),
  /** A further place where its clients put their key. */
  key_in: z
    .strictObject({
      header: z
        .string()
        .regex(/^[\w-]+$/, "must be a header's name")
        .toLowerCase()
        .optional(),
      query: z.string().min(1).max(100).optional(),
    })
    .optional(),
  /** By agent id. An agent that is not listed gets `credential`. */
  agent_credentials: z.record(z.string().min(1).max(128), credentialSchema).default({}),
  /** Whether forwarded calls carry the gateway's signed assertion. */
  assertion: z.boolean().default(true),
  sensitivity: modifier.default(0),
  mode: z.enum(["enforce", "observe"]).default("enforce"),
  max_body: z
    .int()
    .min(0)
    .max(25 * MIB)
    .default(DEFAULT_MAX_BODY),
  timeout: duration(15 * MINUTE).default(MINUTE),
  idempotent: idempotent.default(false),
  keep_replies: z
    .union([z.literal(false), duration(30 * DAY)], {
      error: "must be false or a duration such as 24h, at most 30d",
    })
    .default(DAY),
  run: runMode.optional(),
  /** By currency: the decimal places of its minor unit at this service, where they are not ISO's. */
  decimals: z
    .record(z.string().regex(/^[A-Z]{3}$/, "must be a currency's code in capitals"), z.int().min(0).max(8))
    .default({}),
  /** `plain` suits an upstream that refuses chunks. The platform may then send such a write twice. */
  empty_writes: z.enum(["chunked", "plain"]).default("chunked"),
  headers: z
    .strictObject({
      bind: headerPatterns.default([]),
      pass: headerPatterns.default([]),
      drop: headerPatterns.default([]),
    })
    .prefault({}),
};

const argumentNames = z.array(z.string().min(1).max(200)).default([]);

/** What `fields` cannot say of a tool's arguments. */
const toolSchema = z.strictObject({
  /** Those that go in the query or the body, where the method suggests the other. */
  query: argumentNames,
  body: argumentNames,
  /** A JSON Schema for each, which the model reads and nothing enforces. */
  arguments: z.record(z.string().min(1).max(200), z.record(z.string(), z.json())).default({}),
});

const httpOperationSchema = operationSchema.extend({
  match: z.string(),
  /** CEL. Tells apart the operations of one route. One of them may go without, and takes what no other does. */
  only: expression.optional(),
  /** Whether the one MCP endpoint offers it as a tool. */
  tool: z
    .union([z.boolean(), toolSchema], { error: "must be true, false, or a map of query, body and arguments" })
    .default(false),
  encoding: z.enum(["json", "form"]).default("json"),
  /** For an upload: the body is content, whatever its type says, and is not parsed. */
  opaque_body: z.boolean().default(false),
  /** One of the upstream's `hosts`, which serves this operation in place of `url`. */
  host: name.optional(),
  /** Members of a JSON reply whose URL the SDK will call with its key. */
  reply_urls: z.array(z.string().regex(/^\w+$/, "must be a JSON member's name")).default([]),
});

const graphqlSchema = z.strictObject({
  path: z.string().regex(/^\/[\w./-]*$/, 'must be a path such as "/graphql", or "/" for the URL itself'),
  /** By type: patterns for the mutations that are not declared. The first type that matches wins. */
  types: z.record(name, z.array(z.string().min(1).max(200))).default({}),
  operations: z
    .record(
      z.string().regex(/^(query|mutation)\.[_A-Za-z]\w*$/, "must be query.<field> or mutation.<field>"),
      operationSchema.extend({ type: name.optional() }),
    )
    .default({}),
});

export const httpUpstreamSchema = z.strictObject({
  ...upstreamBasics,
  protocol: z.literal("http").default("http"),
  preset: z.enum(Object.keys(PRESETS)).optional(),
  /** Turns on the preset's look-ups, for which its credential must be able to read. */
  look_ups: z.boolean().default(false),
  dialect: z.enum(["standard", "stripe", "github", "slack", "resend", "git"]).default("standard"),
  adapter: z.enum(["http", "service", "file", "email"]).default("http"),
  /** As with secrets, the prefix keeps the gateway's own bindings out of a policy's reach. */
  binding: z
    .string()
    .regex(/^UPSTREAM_[A-Z0-9_]+$/, "must be the name of a binding that starts with UPSTREAM_")
    .optional(),
  from: z.email().optional(),
  hosts: z
    .record(name, z.strictObject({ url: secureUrl, credential: z.boolean().default(false) }))
    .default({}),
  graphql: graphqlSchema.optional(),
  operations: z.record(operationName, httpOperationSchema).default({}),
});

export type HttpUpstreamDocument = z.infer<typeof httpUpstreamSchema>;
export type HttpOperationDocument = z.infer<typeof httpOperationSchema>;
export type Dialect = HttpUpstreamDocument["dialect"];
