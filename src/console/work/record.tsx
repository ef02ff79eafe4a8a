import type { Child } from "hono/jsx";
import type { Principal } from "../../core/principal.ts";
import { SECOND } from "../../core/time.ts";
import type { Visit } from "../../gate/visit.ts";
import { workRecordOf } from "../../gate/work/reads.ts";
import { href } from "../paths.ts";
import { Card, Empty, Facts, Stats } from "../ui/components.tsx";
import { describeSpan, Time } from "../ui/time.tsx";

/** An agent's record over time, as a card. */
export async function workPanel(visit: Visit, agent: Principal, { linked = true } = {}): Promise<Child> {
  const record = await workRecordOf(visit, agent);
  const { submissions, passes, failures, pending, first_submitted_at, last_passed_at, last_failed_at } =
    record;
  const { format, integrity, authenticity } = record.failures_by_phase;
  const now = visit.requestedAt;
  return (
    <Card title="Work record" tools={linked && <a href={href("/work", { agent: agent.id })}>See its work</a>}>
      {record.updated_at === null ? (
        <Empty>This agent has submitted no work.</Empty>
      ) : (
        <>
          <Stats stats={{ Submissions: submissions, Passes: passes, Failures: failures, Pending: pending }} />
          <Facts
            facts={{
              "Failures by phase": `format ${format}, integrity ${integrity}, authenticity ${authenticity}`,
              Abandoned: record.abandoned,
              "Distinct verifiers": record.distinct_verifiers,
              "Time spanned": first_submitted_at && (
                <>
                  {describeSpan(record.span_seconds * SECOND)}, from <Time at={first_submitted_at} />
                </>
              ),
              "Last passed": last_passed_at && <Time at={last_passed_at} now={now} />,
              "Last failed": last_failed_at && <Time at={last_failed_at} now={now} />,
            }}
          />
        </>
      )}
    </Card>
  );
}
