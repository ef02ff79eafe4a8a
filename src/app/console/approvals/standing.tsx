import { listStanding, revokeStanding } from "../../../kernel/actions/standing.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { shorten } from "../../../kernel/model/text.ts";
import { endOf } from "../../../kernel/shard/standing/table.ts";
import { actionHref, href, principalHref } from "../paths.ts";
import { redirect } from "../reply.ts";
import { form, page } from "../route.ts";
import { Card, Link, PostButton, Table } from "../ui/components.tsx";
import { Time } from "../ui/time.tsx";

const nav = {
  section: "standing",
  label: "Standing grants",
  order: 30,
  icon: "M4 9V8a3 3 0 013-3h9l-2.5-2.5M16 11v1a3 3 0 01-3 3H4l2.5 2.5",
};

export const standingPage = page({ path: "/standing", access: PEOPLE, nav }, async ({ context }) => ({
  title: "Standing grants",
  section: "standing",
  lead: "Calls that an approver has allowed ahead of time, within limits. Each use gets its own receipt.",
  body: (
    <Card>
      <Table
        rows={await listStanding(context)}
        empty="None. Where a rule permits one, you can give it as you approve an action."
        columns={{
          Grant: ({ actionId, operation, target }) => (
            <Link href={actionHref(actionId)}>
              {shorten(`${operation} on ${target ?? "no target"}`, 200)}
            </Link>
          ),
          Agent: ({ agent }) => <a href={principalHref(agent)}>{agent}</a>,
          "Calls used": ({ usedCalls, limits }) => `${usedCalls} of ${limits.calls}`,
          "Total used": ({ usedAmount, limits }) => `${usedAmount} of ${limits.amount ?? "any"}`,
          "Given by": ({ approvals }) => approvals.map(({ approver }) => approver).join(", "),
          Ends: (grant) => <Time at={endOf(grant)} now={context.clock.now()} />,
          Manage: ({ id }) => <PostButton action={href(`/standing/${id}/revoke`)}>Revoke</PostButton>,
        }}
      />
    </Card>
  ),
}));

export const revokeGrant = form(
  { path: "/standing/:id/revoke", name: "standing.revoke", access: PEOPLE },
  async ({ context, param }) => {
    const revoked = await revokeStanding(context, param("id"));
    return isRefusal(revoked) ? revoked : redirect(context, href("/standing"), "The grant is revoked.");
  },
);
