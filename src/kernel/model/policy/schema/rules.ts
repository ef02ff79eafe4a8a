import * as z from "zod";
import { DAY, HOUR } from "../../time.ts";
import { MAX_TOKEN_LIFE } from "../../token/token.ts";
import {
  amount,
  duration,
  expression,
  modifier,
  name,
  operationPatterns,
  role,
  runMode,
  word,
} from "./common.ts";

export const DEFAULT_TERMS = { expiresIn: 24 * HOUR, useWithin: HOUR, maxExecutions: 1 };
export const DEFAULT_APPROVERS = { role: "approver", count: 1, owner: false };

const approvers = z
  .strictObject({
    role: role.default(DEFAULT_APPROVERS.role),
    count: z.int().min(1).max(10).default(DEFAULT_APPROVERS.count),
    owner: z
      .union([z.boolean(), z.literal("only")], { error: 'must be true, false or "only"' })
      .default(DEFAULT_APPROVERS.owner),
  })
  .refine(({ owner, count }) => owner !== "only" || count === 1, {
    path: ["count"],
    error: "must be 1 with owner: only",
  });

/** Which calls a rule or a budget is about. */
const selector = {
  id: name,
  operations: operationPatterns,
  types: z.array(name).min(1).optional(),
  roles: z.array(role).min(1).optional(),
  agents: z.array(z.string().min(1)).min(1).optional(),
};

export const standingSchema = z.strictObject({
  calls: z.int().min(1).max(100_000),
  amount: amount.optional(),
  for: duration(30 * DAY),
});

export const ruleSchema = z.strictObject({
  ...selector,
  when: expression.optional(),
  decision: word("ALLOW", "REQUIRE_APPROVAL", "BLOCK"),
  message: z.string().max(500).optional(),
  shadow: z.boolean().default(false),
  expires_in: duration(30 * DAY).optional(),
  use_within: duration(MAX_TOKEN_LIFE).optional(),
  max_executions: z.int().min(1).max(10_000).optional(),
  approvers: approvers.optional(),
  passkey: z.boolean().optional(),
  reviewers: z.strictObject({ count: z.int().min(1).max(10) }).optional(),
  standing: standingSchema.optional(),
  run: runMode.optional(),
  slack: z.string().optional(),
  monitor: z.strictObject({ every: duration(DAY) }).optional(),
});

export const budgetSchema = z.strictObject({
  ...selector,
  calls: z.int().min(0).optional(),
  amount: amount.optional(),
  per: duration(366 * DAY),
  when: expression.optional(),
  by: z.enum(["agent", "target", "operation", "session"]).default("agent"),
  /** One account for all agents, or with `by`, one for each target or operation. */
  shared: z.boolean().default(false),
  on_exceed: word("BLOCK", "REQUIRE_APPROVAL").default("BLOCK"),
  approvers: approvers.optional(),
});

export const riskSchema = z.strictObject({
  base: z.record(name, z.int().min(0).max(100)).default({}),
  roles: z.record(role, modifier).default({}),
  amounts: z.record(name, z.array(z.strictObject({ over: amount, add: modifier }))).default({}),
  approval_at: z.int().min(0).max(101).default(70),
});

export type RuleDocument = z.infer<typeof ruleSchema>;
export type Budget = z.infer<typeof budgetSchema>;
export type RiskSettings = z.infer<typeof riskSchema>;
export type Selector = Pick<RuleDocument, keyof typeof selector>;

/** The agents that may make sessions. */
export const sessionsSchema = z
  .strictObject({ roles: selector.roles, agents: selector.agents })
  .refine(({ roles, agents }) => roles || agents, "needs roles or agents");
