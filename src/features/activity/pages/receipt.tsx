import type { Child } from "hono/jsx";
import { actionHref, href, principalHref, receiptHref } from "../../../app/console/paths.ts";
import { page } from "../../../app/console/route.ts";
import {
  Card,
  Code,
  CodeBlock,
  Facts,
  Notice,
  Prose,
  RiskBadge,
  Text,
} from "../../../app/console/ui/components.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import { SYSTEM } from "../../../kernel/ledger/gate-receipt.ts";
import type { LedgerRow } from "../../../kernel/ledger/ledger.ts";
import { findReceipt } from "../../../kernel/ledger/receipts.ts";
import type { Action } from "../../../kernel/model/action/action.ts";
import { parseOwnJson } from "../../../kernel/model/json/parse.ts";
import type { Entry } from "../../../kernel/model/ledger/entry.ts";
import type { CallNotes } from "../../../kernel/model/ledger/notes.ts";
import type { Receipt } from "../../../kernel/model/ledger/receipt.ts";
import { hasAccess, PEOPLE, RESPONDERS } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { resolutionOf } from "../findings.ts";
import { searchOutcomeOf } from "../model/outcome.ts";
import { FindingPanel } from "./finding.tsx";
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

function WhatHappened({ receipt, notes }: { receipt: Receipt; notes: CallNotes }): Markup {
  const { requester, risk_level, risk_score, approvals } = receipt;
  const { request } = notes;
  const approvers = approvals.map(({ approver, passkey }) => `${approver}${passkey ? " (passkey)" : ""}`);
  const facts = {
    Outcome: <OutcomeBadge outcome={searchOutcomeOf(receipt)} refusal={receipt.refusal} />,
    Summary: prose(notes.summary),
    "The caller was told": prose(notes.refusal?.detail),
    By: requester === SYSTEM ? "The gateway itself" : code(requester, principalHref),
    Operation: code(receipt.operation, (operation) => href("/activity", { operation })),
    Target: code(notes.target, (target) => href("/activity", { target })),
    Amount: code(notes.amount),
    Request: code(request && `${request.method} ${request.path}${request.query && `?${request.query}`}`),
    "Agent's reason (unchecked)": prose(notes.reason),
    Comment: prose(notes.comment),
    Decision: code(receipt.policy_decision),
    Rules: code(receipt.rules.join(", ")),
    Risk: risk_level !== null && risk_score !== null && <RiskBadge level={risk_level} score={risk_score} />,
    "Approved by": approvers.length > 0 && <Text>{approvers.join(", ")}</Text>,
    "Upstream status": receipt.upstream_status,
    "Upstream request": code(receipt.upstream_request_id),
    Requested: time(receipt.requested_at),
    Approved: time(receipt.approved_at),
    Executed: time(receipt.executed_at),
    Action: code(receipt.action_id, actionHref),
    Supersedes: code(receipt.supersedes, receiptHref),
  };
  return (
    <Card title="What happened">
      <Facts facts={facts} />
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

function Evidence({ receipt, row }: { receipt: Receipt; row: LedgerRow }): Markup {
  const { ledger, index }: Entry = JSON.parse(row.entry);
  const facts = {
    Entry: <Text>{`${index} of ${ledger}`}</Text>,
    Recorded: time(receipt.recorded_at),
    "Receipt hash": code(receipt.receipt_hash),
    "Action hash": code(receipt.action_hash),
    "Policy hash": code(receipt.policy_hash),
    "Signing key": code(receipt.kid),
  };
  return (
    <Card title="Evidence">
      <Facts facts={facts} />
      <details>
        <summary>The signed receipt</summary>
        <CodeBlock>{JSON.stringify(receipt, null, 2)}</CodeBlock>
      </details>
    </Card>
  );
}

export const receiptPage = page({ path: "/receipts/:id", access: PEOPLE }, async ({ context, param }) => {
  const found = await findReceipt(context, param("id"));
  if (isRefusal(found)) return found;
  const { receipt, row } = found;
  const notes: CallNotes = JSON.parse(row.notes ?? "{}");
  const resolution = await resolutionOf(context, receipt);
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
        <WhatHappened receipt={receipt} notes={notes} />
        {receipt.details && <Details details={receipt.details} />}
        {row.action && (
          <Card title="Parameters">
            <CodeBlock>{JSON.stringify(parseOwnJson<Action>(row.action).parameters, null, 2)}</CodeBlock>
          </Card>
        )}
        <Evidence receipt={receipt} row={row} />
      </>
    ),
  };
});
