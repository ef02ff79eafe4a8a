import * as z from "zod";
import { type FoundAction, findAction } from "../../../kernel/actions/find.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { counted } from "../../../kernel/model/plural.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { shorten } from "../../../kernel/model/text.ts";
import { actionHref, href } from "../paths.ts";
import { redirect } from "../reply.ts";
import { page, type RenderPanels } from "../route.ts";
import { Card, Link, Notice, RiskBadge } from "../ui/components.tsx";
import type { Markup } from "../ui/view.ts";
import { Reasons } from "./context.tsx";
import { DecisionForm, voteOptions } from "./decision.tsx";
import { AgentsWords, requestDetails } from "./request.tsx";
import { batchOf } from "./vote-form.ts";
import { titleOf } from "./wording.tsx";

/** Fifty of these still make a page that a phone can hold. */
const MAX_BATCHED_SIZE = 16 * 1024;

function reasonToLeaveOut(context: CallerContext, { action, payload }: FoundAction): string | null {
  if (action.status !== "pending") return `It is ${action.status}.`;
  const size =
    payload?.body && payload.actionText ? payload.body.byteLength + payload.actionText.length : null;
  if (size === null || size > MAX_BATCHED_SIZE) return "It is too long for a batch.";
  if (action.decision.reviewers > 0) return "It has reviews to read on its own page.";
  return voteOptions(context, action).obstacle;
}

function Title({ found: { action } }: { found: FoundAction }): Markup {
  return <Link href={actionHref(action.id)}>{shorten(titleOf(action), 200)}</Link>;
}

async function batchCard(context: CallerContext, found: FoundAction, panels: RenderPanels): Promise<Markup> {
  const { decision } = found.action;
  return (
    <Card>
      <div class="card-title">
        <h2>
          <Title found={found} />
        </h2>
        <RiskBadge {...decision.risk} />
      </div>
      {await requestDetails(context, found, found.payload?.actionText ?? null)}
      <AgentsWords action={found.action} />
      {await panels("approvalWarnings", found)}
      <Reasons reasons={decision.reasons} />
    </Card>
  );
}

/** A batch is decided only here, where every request in it is shown whole. */
export const batchPage = page(
  { path: "/batch", access: PEOPLE, query: z.object({ id: batchOf(z.string().max(100)).optional() }) },
  async ({ context, query, panels }) => {
    if (!query.id) return redirect(context, href("/"), "Select some actions first.", "warn");
    const looked = await Promise.all(query.id.map((id) => findAction(context, id)));
    const missing = looked.find(isRefusal);
    if (missing) return missing;
    const all = looked.flatMap((found) =>
      isRefusal(found) ? [] : { found, reason: reasonToLeaveOut(context, found) },
    );
    const chosen = all.filter(({ reason }) => !reason).map(({ found }) => found);
    const leftOut = all
      .filter(({ reason }) => reason)
      .map(({ found, reason }) => (
        <Notice tone="warn">
          Left out: <Title found={found} />. {reason}
        </Notice>
      ));
    return {
      title: `Review ${counted(chosen.length, "action")}`,
      section: "inbox",
      body: (
        <div class="columns approval">
          <div class="stack">
            {leftOut}
            {await Promise.all(chosen.map((found) => batchCard(context, found, panels)))}
          </div>
          {chosen.length > 0 && (
            <div class="aside">
              <Card title="Decision">
                <DecisionForm context={context} actions={chosen.map(({ action }) => action)} />
              </Card>
            </div>
          )}
        </div>
      ),
    };
  },
);
