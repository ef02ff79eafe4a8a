import type { PolicyKeys } from "../../../kernel/model/policy/keys.ts";
import { diffWithNotes } from "../../policy-diff.ts";
import { Card, Code, Empty, Notice, Table, Text } from "../ui/components.tsx";
import type { Markup } from "../ui/view.ts";

const LINE_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

function Value({ text }: { text: string | null }): Markup {
  return text === null ? <span class="muted">not set</span> : <Code>{text}</Code>;
}

export function DiffCards({
  before,
  after,
  keys,
}: {
  before: string;
  after: string;
  keys: PolicyKeys[];
}): Markup {
  const { alerts, notes, lines } = diffWithNotes(before, after, keys);
  return (
    <>
      {alerts.length > 0 && (
        <Card title="Check these first">
          <Notice tone="warn">This changes where calls and secrets go, or who is trusted.</Notice>
          <Table
            rows={alerts}
            empty=""
            columns={{
              Setting: ({ key }) => <Text>{key}</Text>,
              Was: ({ before }) => <Value text={before} />,
              Becomes: ({ after }) => <Value text={after} />,
            }}
          />
        </Card>
      )}
      {notes.length > 0 && (
        <Card title="What carries over">
          <ul>
            {notes.map((note) => (
              <li>
                <Text>{note}</Text>
              </li>
            ))}
          </ul>
        </Card>
      )}
      <Card title="Diff">
        {lines.length === 0 ? (
          <Empty>No line differs.</Empty>
        ) : (
          <pre class="code-block diff">
            {lines.map((line) => (
              <span class={LINE_CLASSES[line.charAt(0)]}>
                <Text>{line}</Text>
              </span>
            ))}
          </pre>
        )}
      </Card>
    </>
  );
}
