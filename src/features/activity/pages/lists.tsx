import * as z from "zod";
import { href, receiptHref } from "../../../app/console/paths.ts";
import { seeOther } from "../../../app/console/reply.ts";
import { page } from "../../../app/console/route.ts";
import { describeTotal } from "../../../app/console/ui/amounts.ts";
import { Badge, Card, Code, Link, NextPage, Table, Text } from "../../../app/console/ui/components.tsx";
import { Subjects } from "../../../app/console/ui/subjects.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal } from "../../../kernel/model/refusal.ts";
import { seesAll } from "../../../kernel/visibility.ts";
import { type Found, indexUnavailable, type ReceiptSearch, searchIndex } from "../search.ts";
import { countCallsOver, type IndexedReceipt } from "../search-index/index-reads.ts";
import { CallChart, PERIODS, timeSpanOf } from "./chart.tsx";
import { listedSubjects, OutcomeBadge } from "./outcome.tsx";
import { formFilters, SearchForm } from "./search-form.tsx";

const PAGE_SIZE = 50;
const cursor = z.string().max(100).optional();

interface ResultsProps {
  found: Found<IndexedReceipt>;
  empty: string;
  pageAt(cursor: string): string;
}

function Results({ found: { items, next }, empty, pageAt }: ResultsProps): Markup {
  const columns = {
    Operation: (row: IndexedReceipt) => {
      const { id, operation, summary } = row;
      const subjects = listedSubjects(row);
      return (
        <>
          <Link href={receiptHref(id)}>
            {subjects.length > 1 ? `${subjects.length} operations` : (operation ?? "Unreadable request")}
          </Link>
          <p class="receipt-summary muted small">
            {subjects.length > 1 ? <Subjects subjects={subjects} first={3} /> : <Text>{summary}</Text>}
          </p>
        </>
      );
    },
    Outcome: (row: IndexedReceipt) => (
      <>
        <OutcomeBadge {...row} /> {row.observed && <Badge tone="warn">Not enforced</Badge>}
      </>
    ),
    By: ({ requester }: IndexedReceipt) => <Text>{requester}</Text>,
    Target: (row: IndexedReceipt) =>
      listedSubjects(row).length < 2 && row.target && <Code>{row.target}</Code>,
    Amount: (row: IndexedReceipt) => describeTotal(listedSubjects(row)),
    Recorded: ({ at }: IndexedReceipt) => <Time at={at} />,
  };
  return (
    <>
      <Card>
        <Table rows={items} columns={columns} empty={empty} name="receipts" />
      </Card>
      <NextPage href={next && pageAt(next)} />
    </>
  );
}

/** A pasted target often has white space around it. A real one seldom does, but must still be found. */
async function searchTrimmed(
  context: CallerContext,
  search: ReceiptSearch,
): Promise<Found<IndexedReceipt> | Refusal> {
  const exact = await searchIndex(context, search);
  const target = search.target?.trim();
  return isRefusal(exact) || exact.items.length > 0 || target === search.target
    ? exact
    : searchIndex(context, { ...search, target });
}

const nav = { section: "activity", label: "Activity", order: 20, icon: "M2 10h3.5L8 4l4 12 2.5-6H18" };

export const activityPage = page(
  {
    path: "/activity",
    nav,
    access: PEOPLE,
    query: z.object({ ...formFilters, cursor, period: z.enum(PERIODS).default("24h") }),
  },
  async ({ context, query: { cursor, period, ...filters } }) => {
    if (filters.action && !filters.action.startsWith("act_")) return seeOther(receiptHref(filters.action));
    const now = context.clock.now();
    // The chart counts every call, so beside a search's results it would mislead.
    const isOverview =
      seesAll(context.snapshot, context.caller) && !cursor && Object.keys(filters).length === 0;
    const [found, unknown, bars] = await Promise.all([
      searchTrimmed(context, { ...filters, cursor, limit: PAGE_SIZE }),
      searchIndex(context, { outcome: "unknown", limit: PAGE_SIZE }),
      isOverview ? countCallsOver(context.env.DB, timeSpanOf(period, now)).catch(indexUnavailable) : null,
    ]);
    if (isRefusal(found)) return found;
    if (isRefusal(unknown)) return unknown;
    if (isRefusal(bars)) return bars;
    return {
      title: "Activity",
      section: "activity",
      tools: (
        <a class="button" href={href("/activity/unknown")}>
          Unknown outcomes
          <Badge tone={unknown.items.length > 0 ? "warn" : "plain"}>
            {`${unknown.items.length}${unknown.next ? "+" : ""}`}
          </Badge>
        </a>
      ),
      body: (
        <>
          {bars && <CallChart bars={bars} period={period} path="/activity" />}
          <Card>
            <SearchForm filters={filters} now={now} />
          </Card>
          <Results
            found={found}
            empty="No receipt matches. The newest take a moment to appear."
            pageAt={(cursor) => href("/activity", { ...filters, cursor })}
          />
        </>
      ),
    };
  },
);

export const unknownPage = page(
  { path: "/activity/unknown", access: PEOPLE, query: z.object({ cursor }) },
  async ({ context, query }) => {
    const found = await searchIndex(context, { ...query, outcome: "unknown", limit: PAGE_SIZE });
    if (isRefusal(found)) return found;
    return {
      title: "Unknown outcomes",
      section: "activity",
      lead: "These calls were sent and may have run. Check each one with its service, and record what you find.",
      body: (
        <Results
          found={found}
          empty="Nothing is waiting to be checked."
          pageAt={(cursor) => href("/activity/unknown", { cursor })}
        />
      ),
    };
  },
);

export const listStyles = `
.receipt-summary { font-weight: 400; }
/* Fixed, or one long target would take its width from every other column. */
.receipts table { table-layout: fixed; }
.receipts .badge, .receipts time { white-space: normal; }
.receipts th:nth-child(1) { width: 22%; }
.receipts th:nth-child(4) { width: 15%; }
.receipts th:nth-child(5) { width: 11%; }
.receipts th:nth-child(6) { width: 23%; }
`;
