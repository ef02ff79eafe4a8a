import type { Child } from "hono/jsx";
import { href } from "../../../app/console/paths.ts";
import { Card, Empty, Facts, Stats } from "../../../app/console/ui/components.tsx";
import { describeSpan, Time } from "../../../app/console/ui/time.tsx";
import type { CallerContext } from "../../../kernel/context.ts";
import type { Principal } from "../../../kernel/model/principal.ts";
import { SECOND } from "../../../kernel/model/time.ts";
import { workRecordOf } from "../reads.ts";

/** An agent's record over time, as a card. */
export async function workPanel(
  context: CallerContext,
  agent: Principal,
  { linked = true } = {},
): Promise<Child> {
  const record = await workRecordOf(context, agent);
  const { submissions, passes, failures, pending, first_submitted_at, last_passed_at, last_failed_at } =
    record;
  const { format, integrity, authenticity } = record.failures_by_phase;
  const now = context.requestedAt;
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
