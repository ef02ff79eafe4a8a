import * as z from "zod";
import type { Statement } from "../../../kernel/model/passkey/statement.ts";
import type { StandingLimits } from "../../../kernel/model/policy/decide.ts";
import { standingSchema } from "../../../kernel/model/policy/schema/rules.ts";

/** A passkey signs the whole batch, so each of its receipts lists this many hashes. */
export const MAX_BATCH = 50;

/** A field that comes once for each action. */
export function batchOf(item: z.ZodString): z.ZodType<string[]> {
  return z.preprocess(
    (value) => [...new Set([value ?? []].flat())],
    z.array(item).min(1).max(MAX_BATCH, `may name at most ${MAX_BATCH} actions`),
  );
}

export interface VoteForm extends Pick<Statement, "decision" | "actions"> {
  comment: string | null;
  /** The total is as it was typed: only the action's currency says what it means. */
  limits: StandingLimits | null;
  /** The passkey's answer, as JSON. */
  passkey: string | undefined;
}

const typed = z.string().trim().max(100).optional();

export const voteFormSchema: z.ZodType<VoteForm> = z
  .object({
    decision: z.enum(["approve", "deny"]),
    ruled: batchOf(z.string().regex(/^\w{1,100} sha256:[0-9a-f]{64}$/, "must be an action's id and hash")),
    comment: z.string().trim().max(2000).optional(),
    standing: z.literal("on").optional(),
    calls: typed,
    amount: typed,
    for: typed,
    passkey: z.string().optional(),
  })
  .transform(({ decision, ruled, comment, standing, passkey, amount, ...asked }, context) => {
    const isStanding = standing && decision === "approve";
    const limits = isStanding ? standingSchema.safeParse({ ...asked, calls: Number(asked.calls) }) : null;
    for (const { path, message } of limits?.error?.issues ?? [])
      context.addIssue({ code: "custom", path, message });
    if (isStanding && ruled.length > 1)
      context.addIssue({
        code: "custom",
        message: "A standing grant goes with one action, and not with a batch",
      });
    const actions = ruled.map((pair) => {
      const [id = "", action_hash = ""] = pair.split(" ");
      return { id, action_hash };
    });
    return {
      decision,
      actions,
      comment: comment || null,
      limits: limits?.data ? { ...limits.data, amount: amount || undefined } : null,
      passkey,
    };
  });
