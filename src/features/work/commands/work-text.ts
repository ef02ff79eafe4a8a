import { type Cell, details } from "../../../app/cli/output.ts";
import type { WorkRecord } from "../../../kernel/model/agent-record.ts";
import { type Attestation, authenticityVerdict, type Phase } from "../model/attestation.ts";
import type { WorkFindings } from "../model/verdict.ts";

function listed({ count, first }: WorkFindings): string[] {
  const lines = first.map(({ code, message }) => `${code}: ${message}`);
  return count > first.length ? [...lines, `and ${count - first.length} more`] : lines;
}

function phaseLine({ name, status, verifier, reason }: Phase): string {
  return `${name} ${status}, by ${verifier?.id ?? "the gateway"}${reason ? `: ${reason}` : ""}`;
}

type WorkFacts = Pick<
  Attestation,
  "agent" | "phases" | "prose" | "does_not_show" | "started_at" | "submitted_at"
>;

export function workText(
  id: string,
  work: WorkFacts & { status: string },
  more: Record<string, Cell> = {},
): string {
  const { phases } = work;
  const verdict = authenticityVerdict(phases);
  const waiting = { [`Phase ${phases.length}`]: "waiting for a verifier that is independent of the others" };
  const facts = details({
    Work: id,
    Agent: work.agent,
    Status: work.status,
    Started: work.started_at,
    Submitted: work.submitted_at,
    ...Object.fromEntries(phases.map((phase) => [`Phase ${phase.phase}`, phaseLine(phase)])),
    ...(work.status === "pending" && waiting),
    Receipts: verdict?.receipts_checked,
    Failures: verdict && listed(verdict.failures),
    Flags: verdict && listed(verdict.flags),
    Prose: verdict && [work.prose, verdict.prose?.comment || []].flat(),
    ...more,
  });
  return work.status === "verified" ? `${facts}\n\n${work.does_not_show}` : facts;
}

export function recordText(agent: string, record: WorkRecord): string {
  const { format, integrity, authenticity } = record.failures_by_phase;
  const causes = `format ${format}, integrity ${integrity}, authenticity ${authenticity}, abandoned ${record.abandoned}`;
  return details({
    Agent: agent,
    Submissions: record.submissions,
    Pending: record.pending,
    Passes: record.passes,
    Failures: `${record.failures} (${causes})`,
    "Distinct verifiers": record.distinct_verifiers,
    Spanning: record.first_submitted_at && `${record.first_submitted_at} to ${record.last_submitted_at}`,
    "Last passed": record.last_passed_at,
    "Last failed": record.last_failed_at,
  });
}
