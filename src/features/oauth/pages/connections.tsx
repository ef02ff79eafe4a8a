import { askChange } from "../../../app/changes.ts";
import { afterChange } from "../../../app/console/changes.tsx";
import { href, principalHref } from "../../../app/console/paths.ts";
import { redirect } from "../../../app/console/reply.ts";
import { type ConsoleRoute, form, page } from "../../../app/console/route.ts";
import { Card, Code, Link, PostButton, Table, Text } from "../../../app/console/ui/components.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { hasAccess, OVERSEERS, PEOPLE, type Principal, RESPONDERS } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import type { ConnectionRecord } from "../control/connections.ts";
import { hostTerms } from "../standing.ts";

function connectionsTable(
  { caller, clock }: CallerContext,
  person: string,
  rows: ConnectionRecord[],
): Markup {
  const end = ({ id }: ConnectionRecord): Markup => (
    <PostButton
      action={href(`/connections/${id}/end`, { person })}
      confirm="End this connection? The host's next call is refused."
    >
      End
    </PostButton>
  );
  return (
    <Table
      rows={rows}
      empty="No host is connected."
      columns={{
        Host: ({ host }) => <Text>{host}</Text>,
        Agent: ({ agent }) => <Link href={principalHref(agent)}>{agent}</Link>,
        Reaches: ({ resource }) => <Code>{resource}</Code>,
        Connected: ({ connected_at }) => <Time at={connected_at} now={clock.now()} />,
        Expires: ({ expires_at }) => <Time at={expires_at} now={clock.now()} />,
        ...((caller.id === person || hasAccess(caller, RESPONDERS)) && { Manage: end }),
      }}
    />
  );
}

export async function connectionsCard(
  context: CallerContext,
  { id, kind }: Principal,
): Promise<Markup | null> {
  const { caller, stubs } = context;
  if (kind !== "person" || (caller.id !== id && !hasAccess(caller, OVERSEERS))) return null;
  const rows = await askControl(stubs, "listConnections", { person: id });
  return rows.length > 0 ? <Card title="Connected hosts">{connectionsTable(context, id, rows)}</Card> : null;
}

const nav = {
  section: "connections",
  label: "Your connections",
  order: 95,
  icon: "M7 2v4M13 2v4M5 6h10v3a5 5 0 0 1-10 0zM10 14v4",
};

const list = page({ path: "/connections", access: PEOPLE, nav }, async ({ context }) => {
  const { caller, snapshot, stubs, origin } = context;
  const rows = await askControl(stubs, "listConnections", { person: caller.id });
  const terms = hostTerms(snapshot, caller);
  return {
    title: "Your connections",
    section: nav.section,
    lead: isRefusal(terms) ? (
      <Text>{terms.detail}</Text>
    ) : (
      <>
        To connect an editor or another MCP host, give it <Code>{`${origin}/gate/mcp`}</Code>.
      </>
    ),
    body: <Card>{connectionsTable(context, caller.id, rows)}</Card>,
  };
});

const end = form(
  { path: "/connections/:id/end", name: "connection.end", access: PEOPLE },
  async ({ context, request, param }) => {
    const person = new URL(request.url).searchParams.get("person") ?? context.caller.id;
    const back = person === context.caller.id ? href("/connections") : principalHref(person);
    const changed = await askChange(context, "endConnection", { id: param("id") });
    return afterChange(context, changed, () => redirect(context, back, "The connection has ended."));
  },
);

export const connectionRoutes: ConsoleRoute[] = [list, end];
