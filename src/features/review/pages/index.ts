import type { Child } from "hono/jsx";
import { isUnderOldPolicy } from "../../../app/console/approvals/vote-options.ts";
import { page } from "../../../app/console/route.ts";
import type { ConsolePart } from "../../../app/feature.ts";
import type { FoundAction } from "../../../kernel/actions/find.ts";
import { ask, type CallerContext } from "../../../kernel/context.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { reviewAction, signedPacket } from "../packet.ts";
import { NoReviewCard, Refutations, ReviewCard } from "./panel.tsx";

const styles = `
.review-control { border-top: 1px solid var(--line); }
.review-control:last-child { border-bottom: 1px solid var(--line); }
.review-control > summary { padding: 0.6rem 0; cursor: pointer; }
.review-control > summary > span:first-child { display: inline-block; min-width: 7.5rem; }
.review-control > summary > span:first-child::first-letter { text-transform: uppercase; }
.review-control > div { padding-bottom: 0.75rem; }
.review-lines { margin: 0; padding-left: 1.1rem; list-style: disc; overflow-wrap: anywhere; }
`;

const download = page({ path: "/actions/:id/packet", access: PEOPLE }, async ({ context, param }) => {
  const signed = await signedPacket(context, param("id"));
  if (isRefusal(signed)) return signed;
  // The id is a stored action's by now, so it is safe in a header.
  const disposition = `attachment; filename="${param("id")}.json"`;
  return Response.json(signed.packet, {
    headers: { "Content-Disposition": disposition, "Cache-Control": "no-store" },
  });
});

/** For any page that offers to approve an action without its whole review. Empty if nobody refutes it. */
async function refutationNotices(context: CallerContext, { shard, action }: FoundAction): Promise<Child> {
  const { id, agent, digest, actionHash } = action;
  const items = (await ask(context, shard, "evidenceOnAction", { id, agent, digest }))
    .filter(({ stance }) => stance === "refutes")
    .map((item) => ({ ...item, earlier_action: item.action_hash !== actionHash }));
  return Refutations({ items });
}

/** A card on the page of an action that can still be approved or run. */
async function reviewPanel(context: CallerContext, found: FoundAction): Promise<Child> {
  const { id, status } = found.action;
  if (status !== "pending" && status !== "approved") return null;
  const review = await reviewAction(context, id);
  return isRefusal(review)
    ? NoReviewCard({ cause: review.detail, children: await refutationNotices(context, found) })
    : ReviewCard({ id, review });
}

/** The check that an approval would meet. A newer policy that asks for no review of it lifts that. */
async function approvalObstacle(
  context: CallerContext,
  { shard, action }: FoundAction,
): Promise<string | null> {
  const rules = action.subjects.flatMap((subject) => context.snapshot.policy.rulesFor(subject));
  const isLifted =
    isUnderOldPolicy(context, action) && !rules.some(({ reviewers, monitor }) => reviewers || monitor);
  return isLifted ? null : ask(context, shard, "approvalObstacle", { id: action.id });
}

export const reviewConsole: ConsolePart = {
  routes: [download],
  styles,
  panels: { action: reviewPanel, approvalWarnings: refutationNotices, approvalObstacle },
};
