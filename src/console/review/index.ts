import type { Child } from "hono/jsx";
import { PEOPLE } from "../../core/principal.ts";
import { isRefusal } from "../../core/refusal.ts";
import type { FoundAction } from "../../gate/actions.ts";
import { reviewAction, signedPacket } from "../../gate/review/packet.ts";
import { ask, type Visit } from "../../gate/visit.ts";
import { type ConsolePart, page } from "../route.ts";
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

const download = page({ path: "/actions/:id/packet", access: PEOPLE }, async ({ visit, param }) => {
  const signed = await signedPacket(visit, param("id"));
  if (isRefusal(signed)) return signed;
  // The id is a stored action's by now, so it is safe in a header.
  const disposition = `attachment; filename="${param("id")}.json"`;
  return Response.json(signed.packet, {
    headers: { "Content-Disposition": disposition, "Cache-Control": "no-store" },
  });
});

export const reviewConsole: ConsolePart = { routes: [download], styles };

/** For any page that offers to approve an action without its whole review. Empty if nobody refutes it. */
export async function refutationNotices(visit: Visit, { shard, action }: FoundAction): Promise<Child> {
  const { id, agent, digest, actionHash } = action;
  const items = (await ask(visit, shard, "evidenceOnAction", { id, agent, digest }))
    .filter(({ stance }) => stance === "refutes")
    .map((item) => ({ ...item, earlier_action: item.action_hash !== actionHash }));
  return Refutations({ items });
}

/** A card on the page of an action that can still be approved or run. */
export async function reviewPanel(visit: Visit, found: FoundAction): Promise<Child> {
  const { id, status } = found.action;
  if (status !== "pending" && status !== "approved") return null;
  const review = await reviewAction(visit, id);
  return isRefusal(review)
    ? NoReviewCard({ cause: review.detail, children: await refutationNotices(visit, found) })
    : ReviewCard({ id, review });
}
