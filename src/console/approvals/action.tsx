import { PEOPLE } from "../../core/principal.ts";
import { isRefusal, refuse } from "../../core/refusal.ts";
import { shorten } from "../../core/text.ts";
import { type FoundAction, findAction } from "../../gate/actions.ts";
import { heldActionText, withHeldRequest } from "../../gate/held-request.ts";
import type { Visit } from "../../gate/visit.ts";
import { principalHref, receiptHref } from "../paths.ts";
import { refutationNotices, reviewPanel } from "../review/index.ts";
import { page } from "../route.ts";
import { Badge, Card, Notice, Prose, RiskBadge, Text } from "../ui/components.tsx";
import { describeSpan, Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";
import { Identifiers, RiskCard, recentRuns } from "./context.tsx";
import { DecisionForm, isUnderOldPolicy } from "./decision.tsx";
import { AgentsWords, storedRequest } from "./request.tsx";
import { describeSeats, StatusBadge, titleOf } from "./wording.tsx";

interface Props {
  visit: Visit;
  found: FoundAction;
}

function Status({ visit, found: { action, payload } }: Props): Markup {
  const { status, endsAt } = action;
  const now = visit.clock.now();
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

interface WordProps {
  by: string;
  verb: string;
  at: number;
  comment: string | null;
  passkey?: unknown;
}

function Word({ by, verb, at, comment, passkey }: WordProps): Markup {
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

function Progress({ visit, found: { action, waitingFor } }: Props): Markup {
  const { status, approvals, denial, voidCause, receiptIds } = action;
  return (
    <div id="progress" class="stack" data-follows>
      <ul class="timeline">
        {approvals.map((approval) => (
          <Word {...approval} by={approval.approver} verb="approved" />
        ))}
        {denial && <Word {...denial} verb="denied" />}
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
      {status === "pending" && isUnderOldPolicy(visit, action) && (
        <Notice>
          The policy has changed since this was asked. Approving judges it again under today's rules.
        </Notice>
      )}
    </div>
  );
}

export const actionPage = page({ path: "/actions/:id", access: PEOPLE }, async ({ visit, param }) => {
  const found = await findAction(visit, param("id"));
  if (isRefusal(found)) return found;
  const { action, payload } = found;
  const actionText = payload && (await heldActionText(visit, { id: action.id, payload }));
  if (isRefusal(actionText)) return actionText;
  const [request, review, refutations, runs] = await Promise.all([
    storedRequest(visit, found, actionText),
    reviewPanel(visit, found),
    action.status === "pending" && refutationNotices(visit, found),
    recentRuns(visit, action),
  ]);
  return {
    title: shorten(titleOf(action), 200),
    section: "inbox",
    tools: (
      <a class="button small to-decision" href="#decision">
        Go to the decision
      </a>
    ),
    lead: <Status visit={visit} found={found} />,
    body: (
      <div class="columns approval">
        <div class="stack">
          <Card title="The request">
            {request}
            <AgentsWords action={action} />
          </Card>
          <RiskCard decision={action.decision} />
          {runs}
          {review}
        </div>
        <div id="decision" class="stack aside">
          <Card title="Decision">
            <Progress visit={visit} found={found} />
            <div id="refutations" class="stack" data-follows>
              {refutations}
            </div>
            <div id="decide" data-follows>
              {action.status === "pending" && <DecisionForm visit={visit} actions={[action]} />}
            </div>
          </Card>
          <Identifiers action={action} />
        </div>
      </div>
    ),
  };
});

/** Always a download: these are an agent's bytes, and must never be rendered on this origin. */
export const bodyDownload = page({ path: "/actions/:id/body", access: PEOPLE }, async ({ visit, param }) => {
  const found = await findAction(visit, param("id"));
  if (isRefusal(found)) return found;
  const { action, payload } = found;
  if (!payload) return refuse("not_found", "The request is no longer kept.");
  const headers = {
    "Content-Type": "application/octet-stream",
    "Content-Disposition": `attachment; filename="${action.id}.bin"`,
  };
  return withHeldRequest(
    visit,
    { id: action.id, payload },
    async ({ body }) => new Response(body, { headers }),
  );
});
