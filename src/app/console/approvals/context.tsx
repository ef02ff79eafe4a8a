import type { Decision } from "../../../kernel/model/policy/decide.ts";
import type { StoredAction } from "../../../kernel/shard/actions.ts";
import { Card, Code, Facts, RiskBadge, Stats, Text } from "../ui/components.tsx";
import { Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";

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
