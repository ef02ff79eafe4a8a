import { href, receiptHref } from "../../../app/console/paths.ts";
import { Card, Empty, Link, Table } from "../../../app/console/ui/components.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import type { FoundAction } from "../../../kernel/actions/find.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { shorten } from "../../../kernel/model/text.ts";
import { within } from "../../../kernel/runtime/clock.ts";
import { searchIndex } from "../search.ts";

const RECENT_RUNS = 5;
/** A slow index must not keep anyone from deciding. */
const INDEX_WITHIN = 1500;

/** By any agent, and allowed ones too: three small refunds on a charge bear on a fourth. */
export async function recentRuns(
  context: CallerContext,
  { action: { operation, target } }: FoundAction,
): Promise<Markup> {
  const same = { operation, target: target ?? undefined };
  const search = (outcome: "succeeded" | "unknown") =>
    searchIndex(context, { ...same, outcome, limit: RECENT_RUNS });
  const found = await within(
    context.clock,
    INDEX_WITHIN,
    Promise.all([search("succeeded"), search("unknown")]),
  );
  const runs = found?.flatMap((page) => (isRefusal(page) ? [] : page.items)) ?? [];
  const now = context.clock.now();
  return (
    <Card
      title={target === null ? "Recent runs of this operation" : "Recent runs on this target"}
      tools={<a href={href("/activity", same)}>All activity</a>}
    >
      {!found || found.some(isRefusal) ? (
        <Empty>The search index did not answer, so earlier runs are not known.</Empty>
      ) : (
        <Table
          rows={runs.sort((a, b) => b.at - a.at).slice(0, RECENT_RUNS)}
          empty="None."
          columns={{
            Run: ({ id, summary }) => (
              <Link href={receiptHref(id)}>{shorten(summary || operation, 100)}</Link>
            ),
            Agent: ({ requester }) => requester,
            Outcome: ({ outcome }) => (outcome === "unknown" ? "Unknown: it may have run" : "Succeeded"),
            When: ({ at }) => <Time at={at} now={now} />,
          }}
        />
      )}
    </Card>
  );
}
