import type { Child } from "hono/jsx";
import { visible } from "../../../kernel/model/text.ts";
import type { Markup, Tone } from "./view.ts";

interface Parent {
  children?: Child;
}

/** The parts that `visible` spelled out are marked, so that they differ from the same letters typed. */
function marked(text: string): Child[] {
  if (visible(text) === text) return [text];
  return text
    .split(/([^ -~])/u)
    .map((part) => (visible(part) === part ? part : <mark class="invisible">{visible(part)}</mark>));
}

/** Anyone's text, on one line. It cannot hide characters or reorder what stands around it. */
export function Text({ children }: { children: string | null | undefined }): Markup {
  return <bdi class="text">{marked(children ?? "")}</bdi>;
}

/** Anyone's text, with its line breaks. */
export function Prose({ children }: { children: string }): Markup {
  const lines = children.split("\n").map((line, index) => [index > 0 ? "\n" : "", ...marked(line)]);
  return <bdi class="text prose">{lines}</bdi>;
}

/** An id, a hash or an operation's name. */
export function Code({ children }: { children: string | null | undefined }): Markup {
  return (
    <code>
      <Text>{children}</Text>
    </code>
  );
}

/** A file or a JSON text. Long lines wrap, so nothing hides off to the side. */
export function CodeBlock({ children }: { children: string }): Markup {
  return (
    <pre class="code-block">
      <Prose>{children}</Prose>
    </pre>
  );
}

export function Badge({ tone = "plain", children }: Parent & { tone?: Tone }): Markup {
  return <span class={`badge ${tone}`}>{children}</span>;
}

const RISK_TONES: Record<string, Tone> = { LOW: "plain", MEDIUM: "info", HIGH: "warn", CRITICAL: "bad" };

export function RiskBadge({ level, score }: { level: string; score: number }): Markup {
  return (
    <Badge tone={RISK_TONES[level]}>{`${level.charAt(0)}${level.slice(1).toLowerCase()} · ${score}`}</Badge>
  );
}

export function Notice({ tone = "info", children }: Parent & { tone?: Tone }): Markup {
  return (
    <div class={`notice ${tone}`} role="status">
      {children}
    </div>
  );
}

/** A titled box. A table inside it runs from edge to edge. */
export function Card({
  id,
  title,
  tools,
  children,
}: Parent & { id?: string; title?: string; tools?: Child }): Markup {
  return (
    <section id={id} class="card stack">
      {title && (
        <div class="card-title">
          <h2>{title}</h2>
          {tools}
        </div>
      )}
      {children}
    </section>
  );
}

/** Labels and values. A value that is null, undefined or false leaves its line out. */
export function Facts({ facts }: { facts: Record<string, Child> }): Markup {
  const given = Object.entries(facts).filter(([, value]) => (value ?? false) !== false);
  return (
    <dl class="facts">
      {given.map(([label, value]) => (
        <div>
          <dt>
            <Text>{label}</Text>
          </dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Stats({ stats }: { stats: Record<string, Child> }): Markup {
  return (
    <dl class="stats">
      {Object.entries(stats).map(([label, value]) => (
        <div>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Empty({ children }: Parent): Markup {
  return <p class="empty">{children}</p>;
}

interface TableProps<Row> {
  rows: Row[];
  /** By heading. On a phone each row becomes a block, with its first column as the title. */
  columns: Record<string, (row: Row) => Child>;
  /** Shown when there are no rows. */
  empty: string;
  /** A class, for the widths of its columns. */
  name?: string;
}

export function Table<Row>({ rows, columns, empty, name = "" }: TableProps<Row>): Markup {
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  const entries = Object.entries(columns);
  return (
    <div class={`table ${name}`}>
      <table>
        <thead>
          <tr>
            {entries.map(([heading]) => (
              <th scope="col">{heading}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {entries.map(([heading, cell]) => (
                <td data-label={heading}>
                  <div>{cell(row)}</div>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Wraps one input, select or text area. */
export function Field({ label, hint, children }: Parent & { label: string; hint?: string }): Markup {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is the child
    <label class="field">
      <span>{label}</span>
      {children}
      {hint && <small class="muted">{hint}</small>}
    </label>
  );
}

interface PostButtonProps extends Parent {
  action: string;
  /** A question to confirm first, for what cannot be undone. */
  confirm?: string;
  fields?: Record<string, string | undefined>;
  look?: "primary" | "danger-outline";
}

/** A form that is only a button. */
export function PostButton({ action, confirm, fields = {}, look, children }: PostButtonProps): Markup {
  return (
    <form method="post" action={action} data-confirm={confirm}>
      {Object.entries(fields).map(([name, value]) => (
        <input type="hidden" name={name} value={value} />
      ))}
      <button type="submit" class={`button small ${look ?? ""}`}>
        {children}
      </button>
    </form>
  );
}

/** Links between views of one list. */
export function Tabs({ tabs }: { tabs: { label: string; href: string; current: boolean }[] }): Markup {
  return (
    <nav class="tabs" aria-label="Views">
      {tabs.map(({ label, href, current }) => (
        <a href={href} aria-current={current ? "true" : undefined}>
          {label}
        </a>
      ))}
    </nav>
  );
}

/** The link to a list's next page, if it has one. */
export function NextPage({ href }: { href: string | null }): Markup {
  return (
    <p class="next-page" hidden={!href}>
      {href && (
        <a class="button" href={href} rel="next">
          Next page
        </a>
      )}
    </p>
  );
}

/** A link whose label is anyone's text. */
export function Link({ href, children }: { href: string; children: string | null | undefined }): Markup {
  return (
    <a href={href}>
      <Text>{children}</Text>
    </a>
  );
}
