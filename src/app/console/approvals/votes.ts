import { approveStanding } from "../../../kernel/actions/standing.ts";
import { approveAction, denyAction, type VoteRequest } from "../../../kernel/actions/votes.ts";
import { type CallerContext, faultRefusal, retryIfStale } from "../../../kernel/context.ts";
import { counted } from "../../../kernel/model/plural.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal } from "../../../kernel/model/refusal.ts";
import type { ReceiptRef } from "../../../kernel/shard/approvals.ts";
import { receiptRefusal } from "../../changes.ts";
import { actionHref, href } from "../paths.ts";
import { redirect } from "../reply.ts";
import { form } from "../route.ts";
import { type VoteForm, voteFormSchema } from "./vote-form.ts";

/** A stale epoch retries each action alone: retrying the whole form would reuse the passkey's challenge. */
async function recordVote(
  context: CallerContext,
  { decision, limits }: VoteForm,
  vote: VoteRequest,
): Promise<ReceiptRef | Refusal> {
  const recorded = await retryIfStale(context, (later) => {
    if (decision === "deny") return denyAction(later, vote);
    return limits ? approveStanding(later, vote, limits) : approveAction(later, vote);
  }).catch((error) => faultRefusal("console.vote", error));
  return isRefusal(recorded) ? receiptRefusal(context, `action.${decision}`, recorded) : recorded;
}

export const votes = form(
  { path: "/rulings", name: "action.rule", access: PEOPLE, body: voteFormSchema },
  async ({ context, body, signIn }) => {
    const { decision, actions, comment, limits } = body;
    const passkey = body.passkey ? await signIn.verifyVote(context, body, body.passkey) : null;
    if (isRefusal(passkey)) return passkey;
    const outcomes = await Promise.all(
      actions.map(({ id, action_hash }) =>
        recordVote(context, body, { id, actionHash: action_hash, comment, passkey }),
      ),
    );
    const refusals = outcomes.filter(isRefusal);
    const [first] = refusals;
    const only = actions.length === 1 ? actions[0] : undefined;
    if (only && first) return first;
    const verb = decision === "approve" ? "approved" : "denied";
    if (only)
      return redirect(
        context,
        actionHref(only.id),
        `You ${verb} it${limits ? ", with a standing grant" : ""}.`,
      );
    const done = `You ${verb} ${counted(actions.length - refusals.length, "action")}.`;
    const causes = [...new Set(refusals.map(({ detail }) => detail))].join(" ");
    return first
      ? redirect(context, href("/"), `${done} ${refusals.length} could not be ${verb}: ${causes}`, "warn")
      : redirect(context, href("/"), done);
  },
);
