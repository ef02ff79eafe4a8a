import type { Child } from "hono/jsx";
import { CheckedFacts } from "../../../app/console/approvals/checked-facts.tsx";
import {
  actionHref,
  grantHref,
  href,
  killHref,
  principalHref,
  receiptHref,
} from "../../../app/console/paths.ts";
import { page } from "../../../app/console/route.ts";
import { describeAmount, describeTotal } from "../../../app/console/ui/amounts.ts";
import {
  Badge,
  Card,
  Code,
  CodeBlock,
  Facts,
  Notice,
  Prose,
  RiskBadge,
  Text,
} from "../../../app/console/ui/components.tsx";
import { CallSentence } from "../../../app/console/ui/outcome.tsx";
import { Subjects } from "../../../app/console/ui/subjects.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { SYSTEM } from "../../../kernel/ledger/gate-receipt.ts";
import { findReceipt } from "../../../kernel/ledger/receipts.ts";
import type { Action } from "../../../kernel/model/action/action.ts";
import { parseOwnJson } from "../../../kernel/model/json/parse.ts";
import type { CallNotes } from "../../../kernel/model/ledger/notes.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { describeOutcome } from "../../../kernel/model/outcome.ts";
import { loadPolicy } from "../../../kernel/model/policy/load.ts";
import { hasAccess, PEOPLE, RESPONDERS } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { searchOutcomeOf } from "../model/outcome.ts";
import { evidenceCard } from "./evidence.tsx";
import { type Aftermath, aftermathOf, FindingPanel, settledAs } from "./finding.tsx";
import { killLinks } from "./kill-links.tsx";
import { OutcomeBadge } from "./outcome.tsx";

function code(text: string | null | undefined, link?: (text: string) => string): Child {
  if (!text) return null;
  return link ? (
    <a href={link(text)}>
      <Code>{text}</Code>
    </a>
  ) : (
    <Code>{text}</Code>
  );
}

function prose(text: string | null | undefined): Child {
  return text ? <Prose>{text}</Prose> : null;
}

function time(at: string | null): Child {
  return at && <Time at={at} />;
}

/** A receipt lists the rules that matched. Those that gave its decision are known from the policy of that time. */
async function markedRules(
  context: CallerContext,
  { rules, policy_hash, policy_decision, details }: Receipt,
): Promise<Child> {
  if (rules.length === 0) return null;
  const { snapshot, stubs, policies } = context;
  const stored =
    policy_hash &&
    policy_hash !== snapshot.policy.hash &&
    (await askControl(stubs, "policyByHash", { hash: policy_hash }));
  const policy = stored
    ? loadPolicy(stored.text, policies.keys)
    : policy_hash === snapshot.policy.hash && snapshot.policy;
  const known = policy && !Array.isArray(policy) ? policy.rules : [];
  return (
    <span class="subjects">
      {rules.map((id) => (
        <span>
          <Code>{id}</Code>{" "}
          {known.find((rule) => rule.id === id)?.decision === (details?.observed ?? policy_decision) && (
            <Badge tone="info">Decided</Badge>
          )}
        </span>
      ))}
    </span>
  );
}

function Outcome({ receipt, notes: { replayed }, resolution }: Omit<HappenedProps, "rules">): Markup {
  const wasSent = receipt.execution_status !== "not_executed" && searchOutcomeOf(receipt) !== "change";
  const badge = (
    <OutcomeBadge
      outcome={searchOutcomeOf(receipt)}
      refusal={receipt.refusal}
      settled_as={settledAs(resolution)}
    />
  );
  const original = receipt.details?.replayed;
  return (
    <>
      {badge} {wasSent && `The call ${describeOutcome(receipt).predicate}.`}
      {typeof original === "string" &&
        "Nothing was sent: the caller got the stored reply of an earlier call. "}
      {replayed && <CallSentence outcome={replayed} subject="That call" />}
      {!replayed && typeof original === "string" && code(original, receiptHref)}
    </>
  );
}

interface HappenedProps {
  receipt: Receipt;
  notes: CallNotes;
  resolution: Aftermath;
  rules: Child;
}

function WhatHappened({ receipt, notes, resolution, rules }: HappenedProps): Markup {
  const { requester, risk_level, risk_score, approvals } = receipt;
  const { request, subjects = [] } = notes;
  const isSingle = subjects.length < 2;
  const grant = receipt.details?.standing_grant_id;
  const approvers = approvals.map(({ approver, passkey }) => `${approver}${passkey ? " (passkey)" : ""}`);
  const facts = {
    Outcome: <Outcome receipt={receipt} notes={notes} resolution={resolution} />,
    Summary: prose(notes.summary),
    "The caller was told": prose(notes.refusal?.detail),
    By: requester === SYSTEM ? "The gateway itself" : code(requester, principalHref),
    Operation: isSingle && code(receipt.operation, (operation) => href("/activity", { operation })),
    Operations: !isSingle && <Subjects subjects={subjects} />,
    Target: isSingle && code(notes.target, (target) => href("/activity", { target })),
    [isSingle ? "Amount" : "Total"]: isSingle ? describeAmount(notes) : describeTotal(subjects),
    Request: code(request && `${request.method} ${request.path}${request.query && `?${request.query}`}`),
    "Agent's reason (unchecked)": prose(notes.reason),
    Comment: prose(notes.comment),
    Decision: code(receipt.policy_decision),
    Rules: rules,
    Risk: risk_level !== null && risk_score !== null && <RiskBadge level={risk_level} score={risk_score} />,
    "Approved by": approvers.length > 0 && <Text>{approvers.join(", ")}</Text>,
    "Standing grant": typeof grant === "string" && code(grant, grantHref),
    "Upstream status": receipt.upstream_status,
    "Upstream request": code(receipt.upstream_request_id),
    Requested: time(receipt.requested_at),
    Approved: time(receipt.approved_at),
    Sent: time(receipt.executed_at),
    Action: code(receipt.action_id, actionHref),
    Supersedes: code(receipt.supersedes, receiptHref),
  };
  return (
    <Card title="What happened">
      <Facts facts={facts} />
      <CheckedFacts knowledge={notes.knowledge} session={receipt.session} />
    </Card>
  );
}

function Details({ details }: { details: NonNullable<Receipt["details"]> }): Markup {
  const facts = Object.entries(details).map(([name, value]) => [
    name,
    value !== null && code(typeof value === "string" ? value : JSON.stringify(value)),
  ]);
  return (
    <Card title="Details">
      <Facts facts={Object.fromEntries(facts)} />
    </Card>
  );
}

/** What the rules made of a call without acting on it. */
function Unenforced({ details }: Pick<Receipt, "details">): Markup {
  const shadow = Object.entries(details?.shadow ?? {}).map(([rule, verdict]) => `${rule}: ${verdict}`);
  return (
    <>
      {details?.observed && (
        <Notice tone="warn">
          Not enforced: this upstream is in observe mode. The rules would have{" "}
          {details.observed === "BLOCK" ? "blocked this call" : "held this call for approval"}.
        </Notice>
      )}
      {shadow.length > 0 && (
        <Notice>
          Shadow rules, which change nothing, said <Code>{shadow.join(", ")}</Code>
        </Notice>
      )}
    </>
  );
}

/** From a receipt that names a kill, to the kill and to what led up to it. */
function KillOf({ context, receipt }: { context: CallerContext; receipt: Receipt }): Markup | null {
  const { kill_id, scope, reason } = receipt.details ?? {};
  if (typeof kill_id !== "string") return null;
  const engaged = {
    scope: String(scope),
    reason: String(reason),
    engaged_by: receipt.requester,
    engaged_at: receipt.recorded_at,
  };
  return (
    <p class="row notice plain">
      <a href={killHref(kill_id)}>See the kill</a>
      {receipt.operation === "gate.kill" && killLinks(context, engaged)}
    </p>
  );
}

export const receiptPage = page({ path: "/receipts/:id", access: PEOPLE }, async ({ context, param }) => {
  const found = await findReceipt(context, param("id"));
  if (isRefusal(found)) return found;
  const { receipt, row } = found;
  const notes: CallNotes = JSON.parse(row.notes ?? "{}");
  const [resolution, rules, evidence] = await Promise.all([
    aftermathOf(context, found),
    markedRules(context, receipt),
    evidenceCard(context, receipt, row),
  ]);
  return {
    title: receipt.operation ?? "Unreadable request",
    section: "activity",
    lead: (
      <>
        Receipt <Code>{receipt.id}</Code>
      </>
    ),
    tools: receipt.action_id && (
      <a class="button" href={href("/activity", { action: receipt.action_id })}>
        All receipts of this action
      </a>
    ),
    body: (
      <>
        <Unenforced details={receipt.details} />
        {receipt.execution_status === "unknown" && (
          <FindingPanel {...resolution} id={receipt.id} mayRecord={hasAccess(context.caller, RESPONDERS)} />
        )}
        <KillOf context={context} receipt={receipt} />
        <WhatHappened receipt={receipt} notes={notes} resolution={resolution} rules={rules} />
        {receipt.details && <Details details={receipt.details} />}
        {row.action && (
          <Card title="Parameters">
            <CodeBlock>{JSON.stringify(parseOwnJson<Action>(row.action).parameters, null, 2)}</CodeBlock>
          </Card>
        )}
        {evidence}
      </>
    ),
  };
});
