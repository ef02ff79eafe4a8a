import * as z from "zod";
import { duration, name, role, secretName, secureUrl } from "../../kernel/model/policy/schema/common.ts";
import { PRINCIPAL_ID } from "../../kernel/model/principal.ts";
import type { RefusalCode } from "../../kernel/model/refusal.ts";
import { DAY } from "../../kernel/model/time.ts";
import { DEFAULT_EVENTS, EVENTS } from "../notifications/model/event.ts";

const agentId = z.string().regex(PRINCIPAL_ID, "must be an agent's id");

function listOf<Item extends { id: string }>(item: z.ZodType<Item>, most: number): z.ZodType<Item[]> {
  return z
    .array(item)
    .max(most)
    .superRefine((items, context) => {
      for (const [index, { id }] of items.entries())
        if (items.findIndex((other) => other.id === id) < index)
          context.addIssue({ code: "custom", path: [index, "id"], message: `"${id}" is used twice` });
    });
}

/** Refusals of something that the agent may not do, or of a grant that is not its own. */
const TRESPASSES = [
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

/** An agent that does no wrong meets these too, so they count only where they are named. */
const MISHAPS = [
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
    agents: z.array(agentId).min(1).optional(),
    refusals: z
      .array(z.enum([...TRESPASSES, ...MISHAPS]))
      .min(1)
      .default([...TRESPASSES]),
    mode: z.enum(["all", "writes"]).default("all"),
  })
  .refine(({ roles, agents }) => !(roles && agents), {
    path: ["agents"],
    error: "give roles or agents, not both",
  });

const subscription = {
  id: name,
  events: z
    .array(z.enum(EVENTS))
    .min(1)
    .default([...DEFAULT_EVENTS]),
  approver_roles: z.array(role).min(1).optional(),
};

const signedPost = { url: secureUrl.optional(), url_secret: secretName.optional(), secret: secretName };

const receiverSchema = z
  .discriminatedUnion(
    "type",
    [
      z.strictObject({ type: z.literal("webhook"), ...subscription, ...signedPost }),
      // Whoever has a Slack webhook's URL can post to the channel, so it never stands in a policy.
      z.strictObject({ type: z.literal("slack"), ...subscription, url_secret: secretName }),
      z.strictObject({ type: z.literal("agent"), id: name, agent: agentId, ...signedPost }),
    ],
    { error: "must be webhook, slack or agent" },
  )
  .refine((receiver) => receiver.type === "slack" || !receiver.url !== !receiver.url_secret, {
    error: "needs one of url and url_secret",
  })
  .refine(
    (receiver) =>
      receiver.type === "agent" ||
      !receiver.approver_roles ||
      receiver.events.some((event) => event.startsWith("action.")),
    { path: ["approver_roles"], error: "has no effect without an action.* event" },
  );

const origin = secureUrl
  .refine((text) => (URL.parse(text)?.pathname ?? "/") === "/", "must be the gateway's origin, with no path")
  .transform((text) => new URL(text).origin);

/** Top-level keys of the policy. */
export const activityKeys = {
  searchable_for: duration(3660 * DAY).default(366 * DAY),
  tripwires: listOf(tripwireSchema, 20).default([]),
  notifications: z.strictObject({ public_url: origin, receivers: listOf(receiverSchema, 200) }).optional(),
};

export type Tripwire = z.infer<typeof tripwireSchema>;
export type Receiver = z.infer<typeof receiverSchema>;
