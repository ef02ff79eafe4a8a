import { href } from "../../../app/console/paths.ts";
import { Card, Tabs } from "../../../app/console/ui/components.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import { DAY, HOUR, timestamp } from "../../../kernel/model/time.ts";
import { CALL_KINDS, type CallKind } from "../model/outcome.ts";
import type { Bar, TimeSpan } from "../search-index/index-reads.ts";
import { COUNT_STEP } from "../search-index/index-writes.ts";

export const PERIODS = ["3h", "24h", "7d", "30d"] as const;
type Period = (typeof PERIODS)[number];

const SCALES: Record<Period, { label: string; step: number; count: number; each: string }> = {
  "3h": { label: "3 hours", step: COUNT_STEP, count: 36, each: "5 minutes" },
  "24h": { label: "24 hours", step: HOUR, count: 24, each: "hour" },
  "7d": { label: "7 days", step: 6 * HOUR, count: 28, each: "6 hours" },
  "30d": { label: "30 days", step: DAY, count: 30, each: "day" },
};

/** A call that asked for approval stays counted so once it is decided, so these are not "waiting". */
const KIND_LABELS: Record<CallKind, string> = {
  allowed: "Allowed",
  waiting: "Asked for approval",
  blocked: "Blocked",
};

const HEIGHT = 100;
/** One blocked call among thousands must still show. */
const THINNEST = 1.5;

/** The last bar is the one that now falls in. */
export function timeSpanOf(period: Period, now: number): TimeSpan {
  const { step, count } = SCALES[period];
  return { since: (Math.floor(now / step) - count + 1) * step, step, count };
}

function counted(count: number): string {
  return count.toLocaleString("en-US");
}

function minuteOf(at: number): string {
  return `${timestamp(at).slice(0, 16).replace("T", " ")} UTC`;
}

/** An allowed call is listed by how it ended, so no one outcome finds those. */
export function callsHref(
  kind: CallKind | null,
  filters: { since: number; until?: number; agent?: string },
): string {
  const { since, until, agent } = filters;
  return href("/activity", {
    agent,
    outcome: kind === "allowed" ? null : kind,
    since: timestamp(since),
    until: until && timestamp(until),
  });
}

function Column({ bar, x, most, step }: { bar: Bar; x: number; most: number; step: number }): Markup {
  let top = HEIGHT;
  const parts = CALL_KINDS.filter((kind) => bar[kind] > 0).map((kind) => {
    const height = Math.max(THINNEST, (bar[kind] / most) * (HEIGHT - 2 * THINNEST));
    top -= height;
    return <rect class={kind} x={x + 0.12} y={top.toFixed(2)} width="0.76" height={height.toFixed(2)} />;
  });
  const words = `${minuteOf(bar.at)}: ${CALL_KINDS.map((kind) => `${counted(bar[kind])} ${KIND_LABELS[kind].toLowerCase()}`).join(", ")}`;
  const lane = <rect class="lane" x={x} y="0" width="1" height={HEIGHT} />;
  return (
    <g>
      <title>{words}</title>
      {parts.length === 0 ? (
        lane
      ) : (
        <a href={callsHref(null, { since: bar.at, until: bar.at + step })} aria-label={words}>
          {lane}
          {parts}
        </a>
      )}
    </g>
  );
}

export function CallChart({ bars, period, path }: { bars: Bar[]; period: Period; path: string }): Markup {
  const { label, each, step } = SCALES[period];
  const most = Math.max(...bars.map(({ allowed, waiting, blocked }) => allowed + waiting + blocked));
  const total = (kind: CallKind): string => counted(bars.reduce((sum, bar) => sum + bar[kind], 0));
  const tabs = PERIODS.map((one) => ({
    label: SCALES[one].label,
    href: href(path, { period: one }),
    current: one === period,
  }));
  return (
    <Card title="Calls" tools={<Tabs tabs={tabs} />}>
      <dl class="chart-totals">
        {CALL_KINDS.map((kind) => (
          <div class={kind}>
            <dt>{KIND_LABELS[kind]}</dt>
            <dd>
              <a href={callsHref(kind, { since: bars[0]?.at ?? 0 })}>{total(kind)}</a>
            </dd>
          </div>
        ))}
      </dl>
      <figure class="chart muted small">
        <figcaption>
          {most > 0 ? `Up to ${counted(most)} per ${each}` : `No calls in the last ${label}`}
        </figcaption>
        {/* biome-ignore lint/a11y/useSemanticElements: a plot of links has no element of its own */}
        <svg
          role="group"
          aria-label={`Calls by decision, per ${each} over the last ${label}`}
          viewBox={`0 0 ${bars.length} ${HEIGHT}`}
          preserveAspectRatio="none"
        >
          {bars.map((bar, x) => (
            <Column bar={bar} x={x} most={most} step={step} />
          ))}
        </svg>
        <p>
          <span>{minuteOf(bars[0]?.at ?? 0)}</span>
          <span>now</span>
        </p>
      </figure>
    </Card>
  );
}

export const chartStyles = `
.chart-totals { display: flex; flex-wrap: wrap; gap: 0.5rem 2rem; }
.chart-totals dt { color: var(--muted); font-size: 0.8125rem; }
.chart-totals dt::before { content: ""; display: inline-block; width: 0.6em; height: 0.6em; margin-right: 0.45em; border-radius: 2px; background: var(--series); }
.chart-totals dd { font-size: 1.375rem; font-weight: 650; font-variant-numeric: tabular-nums; }
.chart-totals a { color: inherit; text-decoration: none; }
.chart-totals a:hover { text-decoration: underline; }
.chart a:focus-visible { outline: none; }
.chart a:focus-visible .lane { fill: var(--line-strong); }
.chart-totals .allowed, .chart .allowed { --series: light-dark(#7590e8, #5b76dc); }
.chart-totals .waiting, .chart .waiting { --series: light-dark(#eab23c, #f2c168); }
.chart-totals .blocked, .chart .blocked { --series: light-dark(#bf2525, #f2665e); }
.chart svg { display: block; width: 100%; height: 8rem; margin: 0.25rem 0; border-block: 1px solid var(--line); }
.chart rect { fill: var(--series, transparent); }
.chart g:hover .lane { fill: var(--sunken); }
.chart p { display: flex; justify-content: space-between; }
`;
