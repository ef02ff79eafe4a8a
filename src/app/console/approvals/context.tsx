import { searchIndex } from "../../../features/activity/search.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import type { Decision } from "../../../kernel/model/policy/decide.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { shorten } from "../../../kernel/model/text.ts";
import { within } from "../../../kernel/runtime/clock.ts";
import type { StoredAction } from "../../../kernel/shard/actions.ts";
import { href, receiptHref } from "../paths.ts";
import { Card, Code, Empty, Facts, RiskBadge, Stats, Table, Text } from "../ui/components.tsx";
import { Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";

const RECENT_RUNS = 5;
/** A slow index must not keep anyone from deciding. */
const INDEX_WITHIN = 1500;

const signed = (points: number): string => (points < 0 ? `−${-points}` : `+${points}`);

export function Reasons({ reasons }: { reasons: string[] }): Markup {
  return (
    <ul>
      {reasons.map((reason) => (
        <li>
          <Text>{reason}</Text>
        </li>
      ))}
    </ul>
  );
}

export function RiskCard({ decision: { risk, reasons, rules } }: { decision: Decision }): Markup {
  const { base, role, amount, target } = risk.parts;
  return (
    <Card title="Risk and rules" tools={<RiskBadge {...risk} />}>
      <div class="risk-parts">
        <Stats
          stats={{ Base: `${base}`, Role: signed(role), Amount: signed(amount), Target: signed(target) }}
        />
      </div>
      <Reasons reasons={reasons} />
      {rules.length > 0 && (
        <p class="muted small">
          Rules that matched: <Code>{rules.join(", ")}</Code>
        </p>
      )}
    </Card>
  );
}

/** By any agent, and allowed ones too: three small refunds on a charge bear on a fourth. */
export async function recentRuns(
  context: CallerContext,
  { operation, target }: StoredAction,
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
              <a href={receiptHref(id)}>
                <Text>{shorten(summary || operation, 100)}</Text>
              </a>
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

export function Identifiers({ action }: { action: StoredAction }): Markup {
  return (
    <details class="card">
      <summary>Identifiers and hashes</summary>
      <Facts
        facts={{
          Action: <Code>{action.id}</Code>,
          "Action hash": <Code>{action.actionHash}</Code>,
          "Request digest": <Code>{action.digest}</Code>,
          "Policy hash": <Code>{action.assessment.policyHash}</Code>,
          "Asked at": <Time at={action.createdAt} />,
          "Window opens": <Time at={action.notBefore} />,
          "Window closes": <Time at={action.expiresAt} />,
        }}
      />
    </details>
  );
}
