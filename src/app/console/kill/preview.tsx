import { ask, type CallerContext } from "../../../kernel/context.ts";
import type { InFlight } from "../../../kernel/control/engage-kill.ts";
import { type Coverage, covers } from "../../../kernel/model/kill.ts";
import { counted } from "../../../kernel/model/plural.ts";
import { SECOND } from "../../../kernel/model/time.ts";
import { within } from "../../../kernel/runtime/clock.ts";
import type { KillPreview } from "../../../kernel/shard/kill-preview.ts";
import { principalHref, receiptHref } from "../paths.ts";
import { Card, Link, Notice, Stats, Table, Text } from "../ui/components.tsx";
import { describeCoverage } from "../ui/layout.tsx";
import { Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";

const COUNT_WITHIN = SECOND;
const CALLS_LISTED = 25;

/** Undefined for a shard that did not answer in time: a slow shard must not delay the kill page. */
export function previewKill(
  context: CallerContext,
  coverage: Coverage,
): Promise<(KillPreview | undefined)[]> {
  return Promise.all(
    context.snapshot.shards.map((shard) =>
      within(context.clock, COUNT_WITHIN, ask(context, shard, "previewKill", coverage)).catch(
        () => undefined,
      ),
    ),
  );
}

function Uncounted({ shards }: { shards: number }): Markup | null {
  if (shards === 0) return null;
  return (
    <Notice tone="warn">
      {counted(shards, "shard")} did not answer, so this may be too few. A kill holds there too.
    </Notice>
  );
}

interface PreviewProps {
  coverage: Coverage;
  previews: (KillPreview | undefined)[];
  inFlight: InFlight;
}

export function Preview({ coverage, previews, inFlight }: PreviewProps): Markup {
  const total = (part: keyof KillPreview): number =>
    previews.reduce((sum, one) => sum + (one?.[part] ?? 0), 0);
  const running = inFlight.calls.filter((call) => covers(coverage, call));
  return (
    <Card title="What it would do">
      <p>
        Refuse{" "}
        <strong>
          <Text>{describeCoverage(coverage)}</Text>
        </strong>{" "}
        until it is released, and void these for good:
      </p>
      <Stats
        stats={{
          "Approved, not yet run": `${total("approved")}`,
          "Partial approvals": `${total("approvals")}`,
          "Standing grants": `${total("standingGrants")}`,
        }}
      />
      <p class="muted">
        Tokens in its scope end too. {counted(total("waiting"), "waiting action")} would be held, and{" "}
        {counted(running.length, "call")} already sent may still finish.
      </p>
      <Uncounted shards={previews.filter((one) => !one).length} />
    </Card>
  );
}

export function CallsInFlight({ inFlight: { calls, silentShards } }: { inFlight: InFlight }): Markup {
  return (
    <Card
      title="Calls in flight"
      tools={<span class="muted small">Already sent. No kill can take them back.</span>}
    >
      <Uncounted shards={silentShards.length} />
      {calls.length > CALLS_LISTED && <p class="muted">{`The first ${CALLS_LISTED} of ${calls.length}.`}</p>}
      <Table
        rows={calls.slice(0, CALLS_LISTED)}
        empty="None right now."
        columns={{
          Operation: ({ receiptId, operation }) => (
            <Link href={receiptHref(receiptId)}>{operation ?? receiptId}</Link>
          ),
          Agent: ({ agent }) => <a href={principalHref(agent)}>{agent}</a>,
          Sent: ({ admittedAt }) => admittedAt && <Time at={admittedAt} />,
        }}
      />
    </Card>
  );
}
