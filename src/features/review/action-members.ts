import * as z from "zod";
import type { ActionMembers } from "../../app/feature.ts";
import { ask } from "../../kernel/context.ts";
import { evidenceSchema } from "./model/statements.ts";

/** The reviewers' evidence in an action's record, for those who judge the action. */
export const evidenceMembers: ActionMembers = {
  shape: {
    evidence: z
      .array(evidenceSchema)
      .optional()
      .describe(
        "What reviewers said, with refutations of earlier actions for this request. Not in lists, nor for agents.",
      ),
  },
  async read(context, { shard, action: { id, agent, digest } }) {
    return context.caller.kind === "agent"
      ? {}
      : { evidence: await ask(context, shard, "evidenceOnAction", { id, agent, digest }) };
  },
};
