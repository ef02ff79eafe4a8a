import { PEOPLE } from "../../core/principal.ts";
import { isRefusal } from "../../core/refusal.ts";
import { shorten } from "../../core/text.ts";
import { listStanding, revokeStanding } from "../../gate/standing.ts";
import { endOf } from "../../state/shard/standing/table.ts";
import { actionHref, href, principalHref } from "../paths.ts";
import { redirect } from "../reply.ts";
import { form, page } from "../route.ts";
import { Card, Table, Text } from "../ui/components.tsx";
import { PostButton } from "../ui/forms.tsx";
import { Time } from "../ui/time.tsx";

export const standingPage = page({ path: "/standing", access: PEOPLE }, async ({ visit }) => ({
  title: "Standing grants",
  section: "standing",
  lead: "Calls that an approver has allowed ahead of time, within limits. Each use gets its own receipt.",
  body: (
    <Card>
      <Table
        rows={await listStanding(visit)}
        empty="None. Where a rule permits one, you can give it as you approve an action."
        columns={{
          Grant: ({ actionId, operation, target }) => (
            <a href={actionHref(actionId)}>
              <Text>{shorten(`${operation} on ${target ?? "no target"}`, 200)}</Text>
            </a>
          ),
          Agent: ({ agent }) => <a href={principalHref(agent)}>{agent}</a>,
          "Calls used": ({ usedCalls, limits }) => `${usedCalls} of ${limits.calls}`,
          "Total used": ({ usedAmount, limits }) => `${usedAmount} of ${limits.amount ?? "any"}`,
          "Given by": ({ approvals }) => approvals.map(({ approver }) => approver).join(", "),
          Ends: (grant) => <Time at={endOf(grant)} now={visit.clock.now()} />,
          Manage: ({ id }) => <PostButton action={href(`/standing/${id}/revoke`)}>Revoke</PostButton>,
        }}
      />
    </Card>
  ),
}));

export const revokeGrant = form(
  { path: "/standing/:id/revoke", name: "standing.revoke", access: PEOPLE },
  async ({ visit, param }) => {
    const revoked = await revokeStanding(visit, param("id"));
    return isRefusal(revoked) ? revoked : redirect(visit, href("/standing"), "The grant is revoked.");
  },
);
