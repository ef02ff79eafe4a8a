import { z } from "zod";
import { measuredBudgets } from "../../../app/budgets.ts";
import { amountOfActions, titleOf } from "../../../app/console/approvals/wording.tsx";
import { AccountHolder, describeQuantity, Fullness } from "../../../app/console/budgets.tsx";
import { actionHref, href, principalHref, receiptHref } from "../../../app/console/paths.ts";
import { page } from "../../../app/console/route.ts";
import { describeTotal } from "../../../app/console/ui/amounts.ts";
import { Card, Link, Notice, Stats, Table, Text } from "../../../app/console/ui/components.tsx";
import { describeSpan, Time } from "../../../app/console/ui/time.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import { ask, type CallerContext } from "../../../kernel/context.ts";
import { DEFAULT_APPROVERS } from "../../../kernel/model/policy/schema/rules.ts";
import { describeAccess, OVERSEERS, PEOPLE } from "../../../kernel/model/principal.ts";
import { isRefusal, refuse } from "../../../kernel/model/refusal.ts";
import { shorten } from "../../../kernel/model/text.ts";
import { HOUR } from "../../../kernel/model/time.ts";
import { logFault } from "../../../kernel/runtime/log.ts";
import { StaleEpoch } from "../../../kernel/runtime/stubs.ts";
import { seesAll } from "../../../kernel/visibility.ts";
import { CALL_KINDS, type CallCounts } from "../model/outcome.ts";
import { searchIndex } from "../search.ts";
import { type AgentCounts, busiestAgents, countCallsOver } from "../search-index/index-reads.ts";
import { CallChart, callsHref, PERIODS, timeSpanOf } from "./chart.tsx";
import { listedSubjects } from "./outcome.tsx";

const LISTED = 5;
const UNKNOWN_COUNTED = 99;
/** The share of a budget from which it is listed. */
const NEARLY_FULL = 0.8;
const WAITS = { "Under 1 hour": 0, "1 to 8 hours": HOUR, "Over 8 hours": 8 * HOUR };

async function waitingCard(context: CallerContext): Promise<Markup> {
  const now = context.clock.now();
  const shards = await Promise.all(
    context.snapshot.shards.map((shard) => ask(context, shard, "waitingTimes", { oldest: LISTED })),
  );
  const waited = shards.flatMap(({ askedAt }) => askedAt.map((at) => Math.max(0, now - at)));
  const bands = Object.entries(WAITS).map(([label, from], index, all) => [
    label,
    `${waited.filter((span) => span >= from && span < (all[index + 1]?.[1] ?? Infinity)).length}`,
  ]);
  const oldest = shards.flatMap((shard) => shard.oldest).sort((a, b) => a.createdAt - b.createdAt);
  return (
    <Card
      id="waiting"
      title="Waiting for approval"
      tools={<a href={href("/", { view: "all" })}>All {waited.length}</a>}
    >
      <Stats stats={Object.fromEntries(bands)} />
      <Table
        rows={oldest.slice(0, LISTED)}
        empty="Nothing is waiting."
        name="brief"
        columns={{
          Longest: (action) => <Link href={actionHref(action.id)}>{shorten(titleOf(action), 60)}</Link>,
          Amount: (action) => amountOfActions([{ action, count: 1 }]),
          Waited: ({ createdAt }) => describeSpan(now - createdAt),
        }}
      />
    </Card>
  );
}

async function budgetsCard(context: CallerContext): Promise<Markup> {
  const accounts = (await measuredBudgets(context)).flatMap(({ accounts, ...of }) =>
    accounts.map((account) => ({ ...account, ...of })),
  );
  const near = accounts.filter(({ share }) => share >= NEARLY_FULL).sort((a, b) => b.share - a.share);
  return (
    <Card id="budgets" title="Budgets near their limit" tools={<a href={href("/budgets")}>All budgets</a>}>
      <Table
        rows={near.slice(0, LISTED)}
        empty="None is four fifths used."
        name="brief"
        columns={{
          Budget: (account) => (
            <>
              <Text>{account.budget.id}</Text>
              <div class="small">
                <AccountHolder budget={account.budget} account={account} />
              </div>
            </>
          ),
          Left: ({ left, denomination }) => describeQuantity(left, denomination),
          Used: ({ share }) => <Fullness share={share} />,
        }}
      />
    </Card>
  );
}

async function unknownCard(context: CallerContext): Promise<Markup> {
  const found = await searchIndex(context, { outcome: "unknown", limit: UNKNOWN_COUNTED });
  if (isRefusal(found)) throw new Error(found.detail);
  const all = <a href={href("/activity/unknown")}>All {`${found.items.length}${found.next ? "+" : ""}`}</a>;
  return (
    <Card id="unknown" title="Unknown outcomes" tools={all}>
      <Table
        rows={found.items.slice(0, LISTED)}
        empty="Nothing is waiting to be checked."
        name="brief"
        columns={{
          Call: ({ id, summary, operation }) => (
            <Link href={receiptHref(id)}>{shorten(summary || operation || id, 60)}</Link>
          ),
          Amount: (row) => describeTotal(listedSubjects(row)),
          When: ({ at }) => <Time at={at} now={context.clock.now()} />,
        }}
      />
    </Card>
  );
}

async function agentsCard({ env }: CallerContext, from: number): Promise<Markup> {
  const since = Math.floor(from / HOUR) * HOUR;
  const agents = await busiestAgents(env.DB, since, LISTED);
  const total = ({ allowed, waiting, blocked }: CallCounts): number => allowed + waiting + blocked;
  const most = Math.max(...agents.map(total));
  const bar = (counts: AgentCounts): Markup => {
    let end = 0;
    const parts = CALL_KINDS.map((kind) => {
      end += counts[kind];
      return <rect class={kind} x={end - counts[kind]} width={counts[kind]} height="1" />;
    });
    return (
      <a class="chart share" href={callsHref(null, { since, agent: counts.agent })}>
        {total(counts).toLocaleString("en-US")}
        <svg viewBox={`0 0 ${most} 1`} preserveAspectRatio="none" aria-hidden="true">
          {parts}
        </svg>
      </a>
    );
  };
  return (
    <Card id="agents" title="Busiest agents">
      <Table
        rows={agents}
        empty="No agent has made a call."
        name="brief"
        columns={{
          Agent: ({ agent }) => <Link href={principalHref(agent)}>{agent}</Link>,
          Calls: bar,
          Blocked: ({ agent, blocked }) => (
            <a href={callsHref("blocked", { since, agent })}>{blocked.toLocaleString("en-US")}</a>
          ),
        }}
      />
    </Card>
  );
}

/** People come here when something is wrong, so one part that is down must not take the others with it. */
function orUnavailable(title: string, card: Promise<Markup>): Promise<Markup> {
  return card.catch((error) => {
    if (error instanceof StaleEpoch) throw error;
    logFault("overview", error);
    return (
      <Card title={title}>
        <Notice tone="warn">This could not be read just now.</Notice>
      </Card>
    );
  });
}

/** Someone in security who also approves has an inbox to see to first. */
function isHomeOf({ caller, snapshot }: CallerContext): boolean {
  const { rules, budgets } = snapshot.policy.settings;
  const deciding = [
    DEFAULT_APPROVERS.role,
    ...[...rules, ...budgets].map(({ approvers }) => approvers?.role),
  ];
  return caller.roles.includes("security") && !caller.roles.some((role) => deciding.includes(role));
}

const nav = {
  section: "overview",
  label: "Overview",
  order: 5,
  icon: "M3 3h6v8H3zM11 3h6v4h-6zM11 9h6v8h-6zM3 13h6v4H3z",
  isHomeOf,
  isShownTo: ({ snapshot, caller }: CallerContext) => seesAll(snapshot, caller),
};

export const securityOverview = page(
  { path: "/overview", access: PEOPLE, nav, query: z.object({ period: z.enum(PERIODS).default("24h") }) },
  async ({ context, query: { period } }) => {
    if (!seesAll(context.snapshot, context.caller))
      return refuse(
        "forbidden",
        `The overview counts every agent's calls, so it is for ${describeAccess(OVERSEERS)}.`,
      );
    const span = timeSpanOf(period, context.clock.now());
    const calls = countCallsOver(context.env.DB, span).then((bars) => (
      <CallChart bars={bars} period={period} path="/overview" />
    ));
    const [chart, ...cards] = await Promise.all([
      orUnavailable("Calls", calls),
      orUnavailable("Waiting for approval", waitingCard(context)),
      orUnavailable("Busiest agents", agentsCard(context, span.since)),
      orUnavailable("Unknown outcomes", unknownCard(context)),
      orUnavailable("Budgets near their limit", budgetsCard(context)),
    ]);
    return { title: "Overview", section: "overview", body: [chart, <div class="overview">{cards}</div>] };
  },
);

export const overviewStyles = `
.overview { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr)); gap: 1rem; }
.overview .stats { grid-template-columns: repeat(3, minmax(0, 1fr)); gap: 0.5rem; }
.overview .stats > div { padding: 0.5rem 0.625rem; border: 0; background: var(--sunken); }
.overview .fullness meter { width: 3rem; }
#agents table { table-layout: fixed; }
#agents th:last-child { width: 5.5rem; }
.chart.share { display: block; }
.chart.share svg { height: 0.5rem; margin: 0; border: 0; }
`;
