import * as z from "zod";
import { type FoundAction, findAction } from "../../../kernel/actions/find.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { counted } from "../../../kernel/model/plural.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { shorten } from "../../../kernel/model/text.ts";
import type { StoredAction } from "../../../kernel/shard/actions.ts";
import { actionHref, href } from "../paths.ts";
import { redirect } from "../reply.ts";
import { page, type RenderPanels } from "../route.ts";
import { Badge, Card, Facts, Link, Notice, RiskBadge } from "../ui/components.tsx";
import type { Markup } from "../ui/view.ts";
import { Reasons } from "./context.tsx";
import { DecisionForm } from "./decision.tsx";
import { AgentsWords, requestDetails } from "./request.tsx";
import { batchOf } from "./vote-form.ts";
import { voteOptions } from "./vote-options.ts";
import { amountOfActions, titleOf } from "./wording.tsx";

/** Fifty of these still make a page that a phone can hold. */
const MAX_BATCHED_SIZE = 16 * 1024;

function reasonToLeaveOut({ action, payload }: FoundAction): string | null {
  if (action.status !== "pending") return `It is ${action.status}.`;
  const size =
    payload?.body && payload.actionText ? payload.body.byteLength + payload.actionText.length : null;
  if (size === null || size > MAX_BATCHED_SIZE) return "It is too long for a batch.";
  return action.decision.reviewers > 0 ? "It has reviews to read on its own page." : null;
}

/** Two agents can word one refund differently, so where there is a target this goes by what is done to it. */
function effectOf({ subjects, target, digest }: StoredAction): string {
  if (target === null) return digest;
  return JSON.stringify(
    subjects.map(({ operation, target, amount, currency }) => [operation, target, amount, currency]),
  );
}

function Title({ found: { action } }: { found: FoundAction }): Markup {
  return <Link href={actionHref(action.id)}>{shorten(titleOf(action), 200)}</Link>;
}

async function batchCard(
  context: CallerContext,
  found: FoundAction,
  panels: RenderPanels,
  isDuplicate: boolean,
): Promise<Markup> {
  const { decision } = found.action;
  return (
    <Card>
      <div class="card-title">
        <h2>
          <Title found={found} />
        </h2>
        <span class="row">
          {isDuplicate && <Badge tone="bad">Duplicate</Badge>}
          {found.action.run && <Badge tone="info">Runs on approval</Badge>}
          <RiskBadge {...decision.risk} />
        </span>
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
    if (!query.id)
      return redirect(context, href("/", { view: "mine" }), "Select some actions first.", "warn");
    const looked = await Promise.all(query.id.map((id) => findAction(context, id)));
    const missing = looked.find(isRefusal);
    if (missing) return missing;
    const all = await Promise.all(
      looked
        .flatMap((found) => (isRefusal(found) ? [] : found))
        .map(async (found) => {
          const options = await voteOptions(context, found, panels);
          return {
            found,
            choice: { action: found.action, ...options },
            reason: reasonToLeaveOut(found) ?? options.obstacle,
          };
        }),
    );
    const chosen = all.filter(({ reason }) => !reason);
    const byEffect = Map.groupBy(
      chosen.map(({ found }) => found),
      ({ action }) => effectOf(action),
    );
    const duplicates = [...byEffect.values()].filter(({ length }) => length > 1).flat();
    const total = amountOfActions(chosen.map(({ found: { action } }) => ({ action, count: action.count })));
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
            {
              await Promise.all(
                chosen.map(({ found }) => batchCard(context, found, panels, duplicates.includes(found))),
              )
            }
          </div>
          {chosen.length > 0 && (
            <div class="aside">
              <Card title="Decision">
                {total && <Facts facts={{ Total: <strong>{total}</strong> }} />}
                {duplicates.length > 0 && (
                  <Notice tone="bad">
                    {duplicates.length} of these are duplicates: each does the same as another one here. If
                    you approve them, each can run.
                  </Notice>
                )}
                <DecisionForm choices={chosen.map(({ choice }) => choice)} />
              </Card>
            </div>
          )}
        </div>
      ),
    };
  },
);
