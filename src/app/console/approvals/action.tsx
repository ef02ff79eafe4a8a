import { type FoundAction, findAction } from "../../../kernel/actions/find.ts";
import { heldActionText, withHeldRequest } from "../../../kernel/actions/held-request.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { describeOutcome } from "../../../kernel/model/outcome.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal, refuse } from "../../../kernel/model/refusal.ts";
import { shorten } from "../../../kernel/model/text.ts";
import { grantHref, principalHref, receiptHref } from "../paths.ts";
import { isRefresh } from "../present.tsx";
import { page } from "../route.ts";
import { Badge, Card, Code, Notice, Prose, RiskBadge, Text } from "../ui/components.tsx";
import { CallSentence } from "../ui/outcome.tsx";
import { describeSpan, Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";
import { Identifiers, RiskCard } from "./context.tsx";
import { DecisionForm } from "./decision.tsx";
import { AgentsWords, requestDetails } from "./request.tsx";
import { isUnderOldPolicy, voteOptions } from "./vote-options.ts";
import { WithdrawForm } from "./withdraw.tsx";
import { describeWait, StatusBadge, titleOf } from "./wording.tsx";

interface Props {
  context: CallerContext;
  found: FoundAction;
}

function Status({ context, found: { action, outcome } }: Props): Markup {
  const { status, endsAt } = action;
  const now = context.clock.now();
  const purpose = status === "pending" ? "decide" : status === "approved" ? "use it" : null;
  // An unknown outcome can still be settled by a late answer or a resend.
  const isLive = purpose || (outcome && describeOutcome(outcome).ran === null);
  return (
    <div id="status" class="row" {...(isLive ? { "data-live": "" } : { "data-follows": "" })}>
      <StatusBadge action={action} outcome={outcome} />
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

function Progress({ context, found: { action, waitingFor, outcome } }: Props): Markup {
  const { status, approvals, denial, voidCause, receiptIds, standingGrantId, withdrawnBy = [] } = action;
  const withdrawn = withdrawnBy.filter((id) => !approvals.some(({ approver }) => approver === id));
  return (
    <div id="progress" class="stack" data-follows data-ends-notice>
      <ul class="timeline">
        {approvals.map((approval) => (
          <Vote {...approval} by={approval.approver} verb="approved" />
        ))}
        {withdrawn.map((id) => (
          <li>
            <a href={principalHref(id)}>{id}</a> withdrew their approval
          </li>
        ))}
        {denial && <Vote {...denial} verb="denied" />}
        {waitingFor.length > 0 && <li class="open">{describeWait(action, waitingFor)}</li>}
        {standingGrantId && (
          <li>
            It needed no approval of its own once{" "}
            <a href={grantHref(standingGrantId)}>
              the standing grant <Code>{standingGrantId}</Code>
            </a>{" "}
            covered it.
          </li>
        )}
        {receiptIds.slice(0, -1).map((id) => (
          <li>
            Sent earlier. <a href={receiptHref(id)}>See that receipt</a>
          </li>
        ))}
        {outcome && (
          <li>
            <CallSentence outcome={outcome} />
          </li>
        )}
        {status === "approved" && (
          <li class="open">
            {action.run ? "The gateway sends it by itself." : "It runs when the agent sends it again."}
          </li>
        )}
        {status === "expired" && <li>Its time ran out.</li>}
        {status === "blocked" && <li>The policy blocks it.</li>}
        {voidCause && !standingGrantId && (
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
  async ({ context, param, panels, request }) => {
    const found = await findAction(context, param("id"));
    if (isRefusal(found)) return found;
    const { action } = found;
    // The request never changes, and a large one is not worth fetching every few seconds.
    const payload = isRefresh(request) ? null : found.payload;
    const actionText = payload && (await heldActionText(context, { id: action.id, payload }));
    if (isRefusal(actionText)) return actionText;
    const isPending = action.status === "pending";
    const [details, cards, warnings, options] = await Promise.all([
      requestDetails(context, found, actionText),
      panels("action", found),
      isPending && panels("approvalWarnings", found),
      isPending && voteOptions(context, found, panels),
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
              {details} <AgentsWords action={action} />
            </Card>
            <RiskCard decision={action.decision} />
            <div id="panels" class="stack" data-follows>
              {cards}
            </div>
          </div>
          <div id="decision" class="stack aside">
            <Card title="Decision">
              <Progress context={context} found={found} />
              <div id="refutations" class="stack" data-follows>
                {warnings}
              </div>
              <div id="decide" class="stack" data-follows>
                {options && <DecisionForm choices={[{ action, ...options }]} />}
                <WithdrawForm context={context} action={action} />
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
