import { receiptHref } from "../../../app/console/paths.ts";
import { Card, Code, Facts, Link, Notice, Stats, Table, Text } from "../../../app/console/ui/components.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import type { ConsolePart, PanelSubjects } from "../../../app/feature.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { counted } from "../../../kernel/model/plural.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { describeReplayed, type ReplayReport, remarks } from "../model/report.ts";
import { replayLedgers } from "../replay.ts";

/** Few enough for the page to open at once. */
const REPLAYED_ENTRIES = 2000;

function ChangeCard({ change }: { change: ReplayReport["changes"][number] }): Markup {
  const { from, to, count, examples } = change;
  return (
    <Card title={`${counted(count, "call")} would change`}>
      <Facts
        facts={{
          Today: <Text>{describeReplayed(from)}</Text>,
          Afterwards: <Text>{describeReplayed(to)}</Text>,
          Why: <Text>{examples[0]?.reason}</Text>,
        }}
      />
      <Table
        rows={examples}
        empty=""
        columns={{
          Example: ({ receipt_id, operation }) => <Link href={receiptHref(receipt_id)}>{operation}</Link>,
          Agent: ({ agent }) => <Text>{agent}</Text>,
          Target: ({ target }) => <Text>{target ?? "-"}</Text>,
          Amount: ({ amount, money }) => money ?? (amount === "0" ? "-" : (amount ?? "not given")),
          Asked: ({ requested_at }) => <Time at={requested_at} />,
        }}
      />
    </Card>
  );
}

async function replayCards(
  context: CallerContext,
  { command, candidate }: PanelSubjects["candidatePolicy"],
): Promise<Markup> {
  const report = await replayLedgers(context, candidate, { limit: REPLAYED_ENTRIES });
  if (isRefusal(report)) return <Notice tone="bad">{report.detail}</Notice>;
  const { judged, changed, unjudged, changes, next } = report;
  return (
    <>
      <Card title="Replay of the recorded calls">
        <Stats stats={{ "Judged again": judged, "Would change": changed, "Could not be judged": unjudged }} />
        {remarks(report).map((remark) => (
          <p>
            <Text>{remark}</Text>
          </p>
        ))}
        {next && (
          <Notice>
            These are the latest calls. For all of them: <Code>{command}</Code>
          </Notice>
        )}
      </Card>
      {changes.map((change) => (
        <ChangeCard change={change} />
      ))}
    </>
  );
}

export const replayConsole: ConsolePart = { panels: { candidatePolicy: replayCards } };
