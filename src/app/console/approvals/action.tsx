import { type FoundAction, findAction } from "../../../kernel/actions/find.ts";
import { heldActionText, withHeldRequest } from "../../../kernel/actions/held-request.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal, refuse } from "../../../kernel/model/refusal.ts";
import { shorten } from "../../../kernel/model/text.ts";
import { principalHref, receiptHref } from "../paths.ts";
import { page } from "../route.ts";
import { Badge, Card, Notice, Prose, RiskBadge, Text } from "../ui/components.tsx";
import { describeSpan, Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";
import { Identifiers, RiskCard } from "./context.tsx";
import { DecisionForm, isUnderOldPolicy } from "./decision.tsx";
import { AgentsWords, requestDetails } from "./request.tsx";
import { describeSeats, StatusBadge, titleOf } from "./wording.tsx";

interface Props {
  context: CallerContext;
  found: FoundAction;
}

function Status({ context, found: { action, payload } }: Props): Markup {
  const { status, endsAt } = action;
  const now = context.clock.now();
  const purpose = status === "pending" ? "decide" : status === "approved" ? "use it" : null;
  // A large request is in R2, and not worth fetching every few seconds.
  const isLive = purpose && payload?.actionText;
  return (
    <div id="status" class="row" data-live={isLive ? "" : undefined}>
      <StatusBadge status={status} />
      <RiskBadge {...action.decision.risk} />
      <span class="dotted">
        <span>
          Asked <Time at={action.createdAt} now={now} />
        </span>
        {purpose && <span>{`${describeSpan(endsAt - now)} left to ${purpose}`}</span>}
      </span>
    </div>
  );
}

interface VoteProps {
  by: string;
  verb: string;
  at: number;
  comment: string | null;
  passkey?: unknown;
}

function Vote({ by, verb, at, comment, passkey }: VoteProps): Markup {
  return (
    <li>
      <a href={principalHref(by)}>{by}</a> {verb} {passkey ? <Badge tone="good">Passkey</Badge> : null}
      <div class="muted small">
        <Time at={at} />
      </div>
      {comment && <Prose>{comment}</Prose>}
    </li>
  );
}

function Progress({ context, found: { action, waitingFor } }: Props): Markup {
  const { status, approvals, denial, voidCause, receiptIds } = action;
  return (
    <div id="progress" class="stack" data-follows>
      <ul class="timeline">
        {approvals.map((approval) => (
          <Vote {...approval} by={approval.approver} verb="approved" />
        ))}
        {denial && <Vote {...denial} verb="denied" />}
        {waitingFor.length > 0 && <li class="open">Needs {describeSeats(waitingFor)}</li>}
        {receiptIds.map((id) => (
          <li>
            Sent to the upstream. <a href={receiptHref(id)}>See the receipt</a>
          </li>
        ))}
        {status === "approved" && <li class="open">It runs when the agent sends it again.</li>}
        {status === "expired" && <li>Its time ran out.</li>}
        {status === "blocked" && <li>The policy blocks it.</li>}
        {voidCause && (
          <li>
            Void, because <Text>{voidCause}</Text>.
          </li>
        )}
      </ul>
      {status === "pending" && isUnderOldPolicy(context, action) && (
        <Notice>
          The policy has changed since this was asked. Approving judges it again under today's rules.
        </Notice>
      )}
    </div>
  );
}

export const actionPage = page(
  { path: "/actions/:id", access: PEOPLE },
  async ({ context, param, panels }) => {
    const found = await findAction(context, param("id"));
    if (isRefusal(found)) return found;
    const { action, payload } = found;
    const actionText = payload && (await heldActionText(context, { id: action.id, payload }));
    if (isRefusal(actionText)) return actionText;
    const [request, cards, warnings] = await Promise.all([
      requestDetails(context, found, actionText),
      panels("action", found),
      action.status === "pending" && panels("approvalWarnings", found),
    ]);
    return {
      title: shorten(titleOf(action), 200),
      section: "inbox",
      tools: (
        <a class="button small to-decision" href="#decision">
          Go to the decision
        </a>
      ),
      lead: <Status context={context} found={found} />,
      body: (
        <div class="columns approval">
          <div class="stack">
            <Card title="The request">
              {request}
              <AgentsWords action={action} />
            </Card>
            <RiskCard decision={action.decision} />
            {cards}
          </div>
          <div id="decision" class="stack aside">
            <Card title="Decision">
              <Progress context={context} found={found} />
              <div id="refutations" class="stack" data-follows>
                {warnings}
              </div>
              <div id="decide" data-follows>
                {action.status === "pending" && <DecisionForm context={context} actions={[action]} />}
              </div>
            </Card>
            <Identifiers action={action} />
          </div>
        </div>
      ),
    };
  },
);

/** Always a download: these are an agent's bytes, and must never be rendered on this origin. */
export const bodyDownload = page(
  { path: "/actions/:id/body", access: PEOPLE },
  async ({ context, param }) => {
    const found = await findAction(context, param("id"));
    if (isRefusal(found)) return found;
    const { action, payload } = found;
    if (!payload) return refuse("not_found", "The request is no longer kept.");
    const headers = {
      "Content-Type": "application/octet-stream",
      "Content-Disposition": `attachment; filename="${action.id}.bin"`,
    };
    return withHeldRequest(
      context,
      { id: action.id, payload },
      async ({ body }) => new Response(body, { headers }),
    );
  },
);
