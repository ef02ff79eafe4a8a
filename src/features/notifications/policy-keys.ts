import * as z from "zod";
import { secretHeadersSchema } from "../../app/posting.ts";
import { type PolicyKeys, settingsOf } from "../../kernel/model/policy/keys.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import {
  agentIdSchema,
  listWithIds,
  name,
  role,
  secretName,
  secureUrl,
} from "../../kernel/model/policy/schema/common.ts";
import { DEFAULT_EVENTS, EVENTS, tellsOfCalls } from "./model/event.ts";

const subscription = {
  id: name,
  events: z
    .array(z.enum(EVENTS))
    .min(1)
    .default([...DEFAULT_EVENTS]),
  approver_roles: z.array(role).min(1).optional(),
};

const signedPost = {
  url: secureUrl.optional(),
  url_secret: secretName.optional(),
  secret: secretName,
  headers: secretHeadersSchema.optional(),
};

const receiverSchema = z
  .discriminatedUnion(
    "type",
    [
      z.strictObject({ type: z.literal("webhook"), ...subscription, ...signedPost }),
      // Whoever has a Slack webhook's URL can post to the channel, so it never stands in a policy.
      z.strictObject({ type: z.literal("slack"), ...subscription, url_secret: secretName }),
      z.strictObject({ type: z.literal("agent"), id: name, agent: agentIdSchema, ...signedPost }),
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

export type Receiver = z.infer<typeof receiverSchema> & {
  /** It gets only a headline and a link for what tells of a call. */
  withholdsCalls?: boolean;
};

export const notificationKeys = {
  shape: {
    notifications: z
      .strictObject({ public_url: origin, receivers: listWithIds(receiverSchema, 200) })
      .optional(),
  },
  changeNotes(before, after): string[] {
    const kept = receiverIds(after);
    return receiverIds(before)
      .filter((id) => !kept.includes(id))
      .map((id) => `Receiver "${id}" has gone, and the messages that wait for it are dropped.`);
  },
} satisfies PolicyKeys;

/** Nobody can say who reads a receiver, so under `visibility: involved` its `approver_roles` stand for them. */
function asInvolved(receiver: Receiver): Receiver {
  if (receiver.type === "agent") return receiver;
  if (!receiver.approver_roles) return { ...receiver, withholdsCalls: receiver.type === "slack" };
  const events = receiver.events.filter((event) => event.startsWith("action.") || !tellsOfCalls(event));
  return { ...receiver, events };
}

export function receiversOf(policy: Policy): Receiver[] {
  const receivers = settingsOf(policy, notificationKeys).notifications?.receivers ?? [];
  return policy.settings.visibility === "involved" ? receivers.map(asInvolved) : receivers;
}

export function receiverIds(policy: Policy): string[] {
  return receiversOf(policy).map(({ id }) => id);
}
