import { listStanding, revokeStanding } from "../../../kernel/actions/standing.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { exceeds } from "../../../kernel/model/action/amount.ts";
import { narrowest } from "../../../kernel/model/action/standing.ts";
import { formatMoney } from "../../../kernel/model/money.ts";
import type { StandingLimits } from "../../../kernel/model/policy/decide.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { shorten } from "../../../kernel/model/text.ts";
import { standingApprovals, unmetRequirements } from "../../../kernel/shard/action-status.ts";
import { endOf, type StandingGrant } from "../../../kernel/shard/standing/table.ts";
import { actionHref, href, principalHref } from "../paths.ts";
import { redirect } from "../reply.ts";
import { form, page } from "../route.ts";
import { Badge, Card, Link, PostButton, Table } from "../ui/components.tsx";
import { Time } from "../ui/time.tsx";
import type { Tone } from "../ui/view.ts";
import { describeSeats, seatsOf } from "./wording.tsx";

const nav = {
  section: "standing",
  label: "Standing grants",
  order: 30,
  icon: "M4 9V8a3 3 0 013-3h9l-2.5-2.5M16 11v1a3 3 0 01-3 3H4l2.5 2.5",
};

interface GrantState {
  label: string;
  tone: Tone;
  why?: string;
  /** As today's rules narrow them. */
  limits: StandingLimits;
}

/** Whether a call could use the grant now, by the tests that admission applies. */
function stateOf({ snapshot, clock }: CallerContext, grant: StandingGrant): GrantState {
  const rules = snapshot.policy.rules.filter(
    ({ id, decision, shadow }) => grant.rules.includes(id) && decision === "REQUIRE_APPROVAL" && !shadow,
  );
  const permitted = rules.flatMap(({ standing }) => standing ?? []);
  const limits = narrowest([grant.limits, ...permitted]);
  const ended = (why: string): GrantState => ({ label: "Ended", tone: "plain", why, limits });
  if (permitted.length === 0 || permitted.length < rules.length)
    return ended("The policy no longer permits it.");
  if (clock.now() >= endOf({ ...grant, limits })) return ended("Its time has run out.");
  const hasTotalLeft = limits.amount === undefined || exceeds(limits.amount, grant.usedAmount);
  if (grant.usedCalls >= limits.calls || !hasTotalLeft) return ended("It is used up.");
  const seats = rules.map(seatsOf);
  const unmet = unmetRequirements(snapshot, grant, grant.approvals, seats);
  return unmet.length > 0
    ? { label: "Not in force", tone: "warn", why: `Needs ${describeSeats(unmet)}.`, limits }
    : { label: "Live", tone: "good", limits };
}

export const standingPage = page({ path: "/standing", access: PEOPLE, nav }, async ({ context }) => ({
  title: "Standing grants",
  section: "standing",
  lead: "Calls that an approver has allowed ahead of time, within limits. Each use gets its own receipt.",
  body: (
    <Card>
      <Table
        rows={(await listStanding(context)).map((grant) => ({ ...grant, ...stateOf(context, grant) }))}
        empty="None. Where a rule permits one, you can give it as you approve an action."
        columns={{
          Grant: ({ actionId, operation, target }) => (
            <Link href={actionHref(actionId)}>
              {shorten(`${operation} on ${target ?? "no target"}`, 200)}
            </Link>
          ),
          State: ({ label, tone, why }) => (
            <>
              <Badge tone={tone}>{label}</Badge>
              {why && <p class="muted small">{why}</p>}
            </>
          ),
          Agent: ({ agent }) => <a href={principalHref(agent)}>{agent}</a>,
          "Calls used": ({ usedCalls, limits }) => `${usedCalls} of ${limits.calls}`,
          "Total used": ({ usedAmount, limits: { amount }, ...grant }) =>
            `${formatMoney(usedAmount, grant)} of ${amount === undefined ? "any" : formatMoney(amount, grant)}`,
          "Given by": (grant) =>
            standingApprovals(context.snapshot, grant, grant.approvals)
              .map(({ approver }) => approver)
              .join(", "),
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
