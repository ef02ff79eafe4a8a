import { href, receiptHref } from "../../../app/console/paths.ts";
import { describeTotal } from "../../../app/console/ui/amounts.ts";
import { Card, Empty, Link, Table } from "../../../app/console/ui/components.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import type { FoundAction } from "../../../kernel/actions/find.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { shorten } from "../../../kernel/model/text.ts";
import { within } from "../../../kernel/runtime/clock.ts";
import { seesAll } from "../../../kernel/visibility.ts";
import type { IndexedOutcome } from "../model/outcome.ts";
import { searchIndex } from "../search.ts";
import { listedSubjects, OutcomeBadge } from "./outcome.tsx";

const RECENT_RUNS = 5;
/** A slow index must not keep anyone from deciding. */
export const INDEX_WITHIN = 1500;

/** By any agent, and allowed ones too: three small refunds on a charge bear on a fourth. */
export async function recentRuns(
  context: CallerContext,
  { action: { operation, target } }: FoundAction,
): Promise<Markup> {
  const same = { operation, target: target ?? undefined };
  const search = (outcome: IndexedOutcome) => searchIndex(context, { ...same, outcome, limit: RECENT_RUNS });
  const found = await within(
    context.clock,
    INDEX_WITHIN,
    Promise.all([search("succeeded"), search("unknown"), search("resolved")]),
  );
  const runs = found?.flatMap((page) => (isRefusal(page) ? [] : page.items)) ?? [];
  // One that was settled by a receipt of its own is listed by that.
  const listed = runs.filter(
    ({ outcome, settled_as }) => outcome !== "resolved" || settled_as === "found_executed",
  );
  const now = context.clock.now();
  return (
    <Card
      title={target === null ? "Recent runs of this operation" : "Recent runs on this target"}
      tools={<a href={href("/activity", same)}>All activity</a>}
    >
      {!seesAll(context.snapshot, context.caller) && (
        <p class="muted small">Only those that you may see. There may be others.</p>
      )}
      {!found || found.some(isRefusal) ? (
        <Empty>The search index did not answer, so earlier runs are not known.</Empty>
      ) : (
        <Table
          rows={listed.sort((a, b) => b.at - a.at).slice(0, RECENT_RUNS)}
          empty="None."
          columns={{
            Run: ({ id, summary }) => (
              <Link href={receiptHref(id)}>{shorten(summary || operation, 100)}</Link>
            ),
            Agent: ({ requester }) => requester,
            Outcome: (run) => <OutcomeBadge {...run} />,
            Amount: (run) => describeTotal(listedSubjects(run)),
            When: ({ at }) => <Time at={at} now={now} />,
          }}
        />
      )}
    </Card>
  );
}
