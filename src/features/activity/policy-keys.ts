import * as z from "zod";
import { type PolicyKeys, settingsOf } from "../../kernel/model/policy/keys.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import { agentIdSchema, duration, listWithIds, name, role } from "../../kernel/model/policy/schema/common.ts";
import type { RefusalCode } from "../../kernel/model/refusal.ts";
import { DAY } from "../../kernel/model/time.ts";
import { tripwireNotes } from "./model/tripwire-renames.ts";

/** Refusals of something that the agent may not do, or of a grant that is not its own. */
const VIOLATIONS = [
  "policy_blocked",
  "approval_denied",
  "budget_exceeded",
  "forbidden",
  "ambiguous_request",
  "token_invalid",
  "wrong_audience",
  "wrong_subject",
  "digest_mismatch",
  "token_spent",
] as const satisfies RefusalCode[];

/** A well-behaved agent gets these too, so they count only if the tripwire lists them. */
const BENIGN_REFUSALS = [
  "approval_pending",
  "bad_request",
  "too_large",
  "rate_limited",
  "monitor_stale",
  "token_expired",
  "token_not_yet_valid",
  "token_void",
] as const satisfies RefusalCode[];

const tripwireSchema = z
  .strictObject({
    id: name,
    blocked: z.int().min(1).max(10_000),
    within: duration(DAY),
    roles: z.array(role).min(1).optional(),
    agents: z.array(agentIdSchema).min(1).optional(),
    refusals: z
      .array(z.enum([...VIOLATIONS, ...BENIGN_REFUSALS]))
      .min(1)
      .default([...VIOLATIONS]),
    mode: z.enum(["all", "writes"]).default("all"),
  })
  .refine(({ roles, agents }) => !(roles && agents), {
    path: ["agents"],
    error: "give roles or agents, not both",
  });

export type Tripwire = z.infer<typeof tripwireSchema>;

export const activityKeys = {
  shape: {
    searchable_for: duration(3660 * DAY).default(366 * DAY),
    tripwires: listWithIds(tripwireSchema, 20).default([]),
  },
  changeNotes: (before, after): string[] => tripwireNotes(tripwiresOf(before), tripwiresOf(after)),
} satisfies PolicyKeys;

export function tripwiresOf(policy: Policy): Tripwire[] {
  return settingsOf(policy, activityKeys).tripwires;
}
