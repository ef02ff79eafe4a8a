import { z } from "zod";
import { withdrawApproval } from "../../../kernel/actions/votes.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { outcomeSentence } from "../../../kernel/model/outcome.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import type { StoredAction } from "../../../kernel/shard/actions.ts";
import { actionHref } from "../paths.ts";
import { redirect } from "../reply.ts";
import { form } from "../route.ts";
import { Field } from "../ui/components.tsx";
import type { Markup } from "../ui/view.ts";

export function WithdrawForm({
  context,
  action,
}: {
  context: CallerContext;
  action: StoredAction;
}): Markup | null {
  const { id, status, approvals, uses } = action;
  const isUnspent = uses === 0 && (status === "pending" || status === "approved");
  if (!isUnspent || !approvals.some(({ approver }) => approver === context.caller.id)) return null;
  return (
    <details id="withdraw">
      <summary>Changed your mind?</summary>
      <form method="post" action={actionHref(id, "/withdraw")} class="stack">
        <Field label="Why (optional)">
          <input name="comment" maxlength={2000} autocomplete="off" />
        </Field>
        <button type="submit" class="button danger-outline">
          Withdraw my approval
        </button>
      </form>
    </details>
  );
}

export const withdrawal = form(
  {
    path: "/actions/:id/withdraw",
    name: "action.withdraw",
    access: PEOPLE,
    body: z.object({ comment: z.string().trim().max(2000).optional() }),
  },
  async ({ context, param, body }) => {
    const withdrawn = await withdrawApproval(context, param("id"), body.comment || null);
    if (!isRefusal(withdrawn))
      return redirect(context, actionHref(param("id")), "Your approval is withdrawn. It had not been used.");
    const { earlier, detail } = withdrawn;
    return typeof earlier === "object"
      ? { ...withdrawn, detail: `${detail} ${outcomeSentence(earlier)}` }
      : withdrawn;
  },
);
