import type { Child } from "hono/jsx";
import * as z from "zod";
import type { CallerContext } from "../../../kernel/context.ts";
import { passkeysOf } from "../../../kernel/control/passkeys.ts";
import { ACTIVE_KILLS } from "../../../kernel/control/snapshot.ts";
import { ADMINS, hasAccess, PEOPLE, type Principal } from "../../../kernel/model/principal.ts";
import type { ConsolePart } from "../../feature.ts";
import { href, principalHref } from "../paths.ts";
import { type ConsoleRoute, page } from "../route.ts";
import { Badge, Card, Link, NextPage, Table, Text } from "../ui/components.tsx";
import { Time } from "../ui/time.tsx";
import type { Markup, NavEntry, View } from "../ui/view.ts";
import { keyTable, type PrincipalProps } from "./keys.tsx";

const PAGE_SIZE = 100;

const querySchema = z.object({
  find: z.string().trim().max(200).default(""),
  cursor: z.string().max(200).default(""),
});

export function Roles({ roles }: { roles: string[] }): Markup {
  return (
    <span class="row">
      {roles.map((role) => (
        <Badge>{role}</Badge>
      ))}
      {roles.length === 0 && <span class="muted">None</span>}
    </span>
  );
}

export function PrincipalBadge({
  context,
  principal: { id, kind, active, owner = "" },
}: PrincipalProps): Markup {
  if (!active) return <Badge>Deactivated</Badge>;
  const kills = context.snapshot
    .get(ACTIVE_KILLS)
    .filter(({ scope }) => kind === "agent" && (scope === "all" || scope === `agent:${id}`));
  if (kills.length === 0 && context.snapshot.principals.get(owner)?.active === false)
    return <Badge tone="warn">Orphaned</Badge>;
  if (kills.length === 0) return <Badge tone="good">Active</Badge>;
  return kills.some(({ mode }) => mode === "all") ? (
    <Badge tone="bad">Stopped</Badge>
  ) : (
    <Badge tone="warn">Writes stopped</Badge>
  );
}

function Name({ principal: { id, kind } }: { principal: Principal }): Markup {
  return (
    <>
      <Link href={principalHref(id)}>{id}</Link> {kind === "verifier" && <Badge tone="info">Verifier</Badge>}
    </>
  );
}

interface List extends Pick<View, "title" | "lead">, Pick<NavEntry, "icon" | "order"> {
  section: "agents" | "people" | "keys";
  /** The kind that an admin can register from here. */
  adds?: "agent" | "person";
  includes(principal: Principal): boolean;
  table(context: CallerContext, principals: Principal[], parts: ConsolePart[]): Child | Promise<Child>;
}

function listPage({ section, adds, includes, table, icon, order, ...heading }: List): ConsoleRoute {
  return page(
    {
      path: `/${section}`,
      access: PEOPLE,
      query: querySchema,
      nav: { section, label: heading.title, icon, order },
    },
    async ({ context, query: { find, cursor }, parts }) => {
      const matches = ({ id, roles, owner, email, keys }: Principal): boolean =>
        [id, ...roles, owner, email, ...keys.flatMap((key) => [key.id, key.label])]
          .join("\n")
          .toLowerCase()
          .includes(find.toLowerCase());
      const found = [...context.snapshot.principals.values()]
        .filter((principal) => includes(principal) && principal.id > cursor && matches(principal))
        .sort((a, b) => (a.id < b.id ? -1 : 1));
      const last = found.length > PAGE_SIZE ? found[PAGE_SIZE - 1] : undefined;
      return {
        ...heading,
        section,
        tools: adds && hasAccess(context.caller, ADMINS) && (
          <a class="button primary" href={href(`/register/${adds}`)}>
            Add {adds}
          </a>
        ),
        body: (
          <>
            <form class="finder" action={href(`/${section}`)}>
              <input
                type="search"
                name="find"
                value={find}
                aria-label="Find"
                placeholder="Name, role or key id"
              />
              <button type="submit" class="button">
                Find
              </button>
            </form>
            <Card>{await table(context, found.slice(0, PAGE_SIZE), parts)}</Card>
            <NextPage href={last ? href(`/${section}`, { find, cursor: last.id }) : null} />
          </>
        ),
      };
    },
  );
}

const agents = listPage({
  section: "agents",
  order: 50,
  icon: "M4 7h12v9H4zM10 7V3.5M7.5 11v1M12.5 11v1",
  title: "Agents",
  lead: "Each holds a key to this gateway, and no credential of any upstream.",
  adds: "agent",
  includes: ({ kind }) => kind !== "person",
  table: (context, principals) => (
    <Table
      rows={principals}
      empty="No agents found."
      columns={{
        Agent: (principal) => <Name principal={principal} />,
        Status: (principal) => <PrincipalBadge context={context} principal={principal} />,
        Roles: ({ roles }) => <Roles roles={roles} />,
        Owner: ({ owner }) => owner,
        Registered: ({ created_at }) => <Time at={created_at} now={context.clock.now()} />,
      }}
    />
  ),
});

const people = listPage({
  section: "people",
  order: 60,
  icon: "M10 9.5a3 3 0 100-6 3 3 0 000 6zM4 17c0-6 12-6 12 0",
  title: "People",
  lead: "Their roles say what they may approve, stop and change.",
  adds: "person",
  includes: ({ kind }) => kind === "person",
  table: (context, principals) => (
    <Table
      rows={principals}
      empty="Nobody found."
      columns={{
        Person: (principal) => <Name principal={principal} />,
        Status: (principal) => <PrincipalBadge context={context} principal={principal} />,
        Roles: ({ roles }) => <Roles roles={roles} />,
        Email: ({ email }) => email && <Text>{email}</Text>,
        Passkeys: ({ id }) => `${context.snapshot.get(passkeysOf(id)).length}`,
      }}
    />
  ),
});

const keys = listPage({
  section: "keys",
  order: 70,
  icon: "M6.5 17a3.5 3.5 0 100-7 3.5 3.5 0 000 7zM9 11l7.5-7.5M14 6l2.5 2.5",
  title: "Keys",
  lead: "The API keys of active principals. The gateway keeps only their hashes.",
  includes: ({ active }) => active,
  table: (context, principals, parts) =>
    keyTable(context, principals, parts, { Holder: ({ holder }) => <Name principal={holder} /> }),
});

export const listRoutes: ConsoleRoute[] = [agents, people, keys];
