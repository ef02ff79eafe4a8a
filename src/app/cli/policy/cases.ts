import * as z from "zod";
import { isJsonObject, type Json, type JsonObject } from "../../../kernel/model/json/value.ts";
import { amount, role, word } from "../../../kernel/model/policy/schema/common.ts";
import { REFUSALS } from "../../../kernel/model/refusal.ts";

const fields = z.custom<JsonObject>(isJsonObject, "must be a map of names and values");
const text = z.union([z.string(), z.number(), z.boolean()]).transform(String);

const agentSchema = z.strictObject({
  id: z.string().min(1).default("agent"),
  roles: z.array(role).default([]),
  owner: z.string().optional(),
  record: fields.optional(),
});

export const requestSchema = z
  .strictObject({
    upstream: z.string(),
    method: z.string().optional(),
    path: z.string().optional().describe("Below the upstream's URL. It may end in a query."),
    query: z.string().optional(),
    headers: z
      .record(
        z.string().regex(/^[\w-]+$/, "must be a header's name"),
        text.pipe(z.string().regex(/^[ -~]*$/, "must be one line of ASCII")),
      )
      .default({}),
    body: z.custom<Json>().optional().describe("Text is sent as it is. Anything else is sent as JSON."),
    form: fields.optional(),
    tool: z.string().optional().describe("An MCP tool's name."),
    arguments: fields.optional(),
  })
  .refine(
    ({ method, path, tool }) => (tool === undefined ? method && path !== undefined : !method && !path),
    "needs method and path, or else an MCP tool",
  )
  .refine(
    ({ body, form, tool, arguments: given }) =>
      tool === undefined ? !given && (body === undefined || !form) : body === undefined && !form,
    "takes body or form with a path, and arguments with a tool",
  )
  .refine(({ path, query }) => !(query && path?.includes("?")), "has a query both in path and in query");

export const trialSchema = z.strictObject({
  agent: agentSchema.prefault({}),
  request: requestSchema,
  facts: fields.default({}).describe("What each look-up answers. Null is a 404."),
  session: fields.default({}).describe("The session's context."),
  memory: z
    .record(z.string(), z.array(text).nullable())
    .default({})
    .describe("Null is a list that is incomplete."),
  spent: z
    .record(z.string(), z.strictObject({ calls: z.int().min(0).optional(), amount: amount.optional() }))
    .optional()
    .describe("What the call's account of each budget has spent. Budgets count only when this is given."),
  execution_count: z.int().min(1).max(10_000).default(1),
  now: z.iso.datetime({ offset: true, error: "must be a time such as 2026-01-31T09:00:00Z" }).optional(),
});

const verdict = word("ALLOW", "REQUIRE_APPROVAL", "BLOCK");

const expectationSchema = z
  .strictObject({
    decision: verdict.optional(),
    refusal: z.enum(Object.keys(REFUSALS)).optional().describe("For a request that never reaches the rules."),
    operation: z.string().optional(),
    target: text.nullable().optional(),
    amount: amount.nullable().optional(),
    currency: z.string().nullable().optional(),
    rules: z.array(text).optional().describe("All the enforced rules that match, in any order."),
    approvers: z
      .array(role)
      .optional()
      .describe("A role for each person who must approve, or `owner` for `owner: only`."),
    risk: z.int().optional(),
    shadow: z.record(z.string(), verdict).optional(),
    observed: verdict.nullable().optional(),
  })
  .refine(({ decision, refusal }) => !decision !== !refusal, "needs either decision or refusal");

export const casesSchema = z.strictObject({
  cases: z
    .array(
      trialSchema.extend({
        name: text,
        expect: z.preprocess(
          (value) => (typeof value === "string" ? { decision: value } : value),
          expectationSchema,
        ),
      }),
    )
    .min(1, "has no case, and a test that cannot fail proves nothing"),
});

/** One request by one agent at one time, to be judged without a gateway. */
export type Trial = z.infer<typeof trialSchema>;
export type Expectation = z.infer<typeof expectationSchema>;
