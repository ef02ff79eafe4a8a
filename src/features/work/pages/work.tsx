import type { Child } from "hono/jsx";
import { href, principalHref, receiptHref } from "../../../app/console/paths.ts";
import { page } from "../../../app/console/route.ts";
import { Badge, Card, Code, Facts, Notice, Prose, Table, Text } from "../../../app/console/ui/components.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import { hashJson } from "../../../kernel/model/hash.ts";
import { parseJson } from "../../../kernel/model/json/parse.ts";
import { isJsonObject } from "../../../kernel/model/json/value.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import {
  authenticityVerdict,
  DOES_NOT_SHOW,
  PHASE_NAMES,
  proseStatement,
  statusAfter,
} from "../model/attestation.ts";
import { type Payload, payloadSchema } from "../model/payload.ts";
import type { WorkFindings } from "../model/verdict.ts";
import { findWork, submittedPayload } from "../reads.ts";
import type { Work } from "../shard/works.ts";
import { claimsCard } from "./claims.tsx";
import { WorkStatusBadge } from "./status.tsx";

function Phases({ work: { phases } }: { work: Work }): Markup {
  const undecided = statusAfter(phases) === "rejected" ? "Not run" : "Waiting";
  const rows = PHASE_NAMES.map((name, number) => ({ title: `${number}. ${name}`, result: phases[number] }));
  return (
    <Card title="Phases">
      <Table
        rows={rows}
        empty=""
        columns={{
          Phase: ({ title }) => title,
          Result: ({ result }) => {
            if (!result) return <Badge>{undecided}</Badge>;
            return result.status === "passed" ? (
              <Badge tone="good">Passed</Badge>
            ) : (
              <Badge tone="bad">Failed</Badge>
            );
          },
          By: ({ result }) =>
            result?.verifier ? (
              <a href={principalHref(result.verifier.id)}>{result.verifier.id}</a>
            ) : (
              result && "the gateway"
            ),
          When: ({ result }) => result && <Time at={result.at} />,
        }}
      />
    </Card>
  );
}

function findingsCard(title: string, { count, first }: WorkFindings): Child {
  if (count === 0) return null;
  return (
    <Card title={count > first.length ? `${title}: the first ${first.length} of ${count}` : title}>
      <Table
        rows={first}
        empty=""
        columns={{
          Kind: ({ code }) => code.replaceAll("_", " "),
          Finding: ({ message }) => <Text>{message}</Text>,
          Receipt: ({ code, receipt_id }) =>
            receipt_id && code !== "unknown_receipt" && <a href={receiptHref(receipt_id)}>Open</a>,
        }}
      />
    </Card>
  );
}

/** Null unless the stored payload is still the one that was submitted. */
function reportOf(stored: string, { submission }: Work): Payload | null {
  const json = parseJson(stored, "The payload");
  if (isRefusal(json) || !isJsonObject(json.value) || hashJson(json.value) !== submission?.payloadHash)
    return null;
  return payloadSchema.safeParse(json.value).data ?? null;
}

function Report({ report, work }: { report: Payload | null; work: Work }): Markup {
  const prose = authenticityVerdict(work.phases)?.prose;
  return (
    <Card title="In the agent's own words">
      {report === null ? (
        <Notice tone="bad">The stored report is not the one that was submitted, so it is not shown.</Notice>
      ) : (
        <Prose>{report.description}</Prose>
      )}
      <p class="muted small">{proseStatement(work.phases)}</p>
      {prose && (
        <Facts facts={{ Reviewer: <Text>{prose.reviewer}</Text>, Comment: <Text>{prose.comment}</Text> }} />
      )}
    </Card>
  );
}

export const workPage = page({ path: "/work/:id", access: PEOPLE }, async ({ context, param }) => {
  const work = await findWork(context, param("id"));
  if (isRefusal(work)) return work;
  const { phases, submission, end, attestation } = work;
  const stored = await submittedPayload(context, work);
  const report = stored === null ? null : reportOf(stored, work);
  const isEmpty = submission?.isEmpty ?? report?.claims.length === 0;
  const status = statusAfter(phases);
  const verdict = authenticityVerdict(phases);
  return {
    title: `Work of ${work.agent}`,
    section: "work",
    lead: <WorkStatusBadge status={status} decided={phases.length} isEmpty={isEmpty} />,
    tools: (
      <a class="button" href={href("/work", { agent: work.agent })}>
        Its record
      </a>
    ),
    body: (
      <>
        {status === "verified" && !isEmpty && <Notice>The claims match the receipts. {DOES_NOT_SHOW}</Notice>}
        {status === "verified" && isEmpty && (
          <Notice tone="warn">
            This report claims no call, so no receipt bears out anything that it says.
          </Notice>
        )}
        {status === "rejected" && (
          <Notice tone="bad">
            <Text>{phases.at(-1)?.reason}</Text>
          </Notice>
        )}
        {verdict && findingsCard("Failed checks", verdict.failures)}
        {verdict && findingsCard("Flags", verdict.flags)}
        {report && (await claimsCard(context, work, report))}
        {stored !== null && <Report report={report} work={work} />}
        <Phases work={work} />
        <Card>
          <Facts
            facts={{
              Work: <Code>{work.id}</Code>,
              Started: <Time at={work.start.at} />,
              Submitted: submission && end && <Time at={end.at} />,
              "Payload hash": submission?.payloadHash && <Code>{submission.payloadHash}</Code>,
              "Receipts checked": verdict?.receipts_checked,
              Attestation: attestation && (
                <a href={receiptHref(attestation.id)}>
                  <Code>{attestation.id}</Code>
                </a>
              ),
            }}
          />
        </Card>
      </>
    ),
  };
});
