import * as z from "zod";
import { askChange } from "../../../app/changes.ts";
import { href, principalHref } from "../../../app/console/paths.ts";
import { redirect } from "../../../app/console/reply.ts";
import { type ConsoleRoute, form, page } from "../../../app/console/route.ts";
import {
  Badge,
  Card,
  Code,
  Link,
  Notice,
  PostButton,
  Table,
  Text,
} from "../../../app/console/ui/components.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import type { FoundAction } from "../../../kernel/actions/find.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { agentsOwnedBy } from "../../../kernel/control/people.ts";
import { hasAccess, OVERSEERS, PEOPLE, type Principal, RESPONDERS } from "../../../kernel/model/principal.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import {
  type Account,
  accountsOf,
  accountUseOf,
  activeOwnerOf,
  findAccount,
  userCredentialsOf,
} from "../account.ts";

function AccountsTable({ context, person }: { context: CallerContext; person: string }): Markup {
  const { caller, snapshot, clock } = context;
  const disconnect = ({ id, upstream }: Account): Markup => (
    <PostButton
      action={href(`/accounts/${id}/end`)}
      fields={{ person }}
      confirm={`Disconnect this ${upstream} account? Its tokens are deleted, and its unspent approvals end.`}
    >
      Disconnect
    </PostButton>
  );
  return (
    <Table
      rows={snapshot.get(accountsOf(person))}
      empty="No account is connected."
      columns={{
        Upstream: ({ upstream }) => <Text>{upstream}</Text>,
        Account: ({ name }) => <Text>{name ?? "Not named"}</Text>,
        Scope: ({ scope }) => (scope ? <Code>{scope}</Code> : "The default"),
        "Used by": ({ agents }) => <Text>{agents.join(", ") || "No agent"}</Text>,
        Connected: ({ grant, connectedAt }) =>
          grant ? <Time at={connectedAt} now={clock.now()} /> : <Badge tone="warn">Lapsed</Badge>,
        ...((caller.id === person || hasAccess(caller, RESPONDERS)) && { Manage: disconnect }),
      }}
    />
  );
}

export function accountsCard(context: CallerContext, { id }: Principal): Markup | null {
  const { caller, snapshot } = context;
  const isShown =
    (caller.id === id || hasAccess(caller, OVERSEERS)) && snapshot.get(accountsOf(id)).length > 0;
  return isShown ? (
    <Card title="Accounts at upstreams">
      <AccountsTable context={context} person={id} />
    </Card>
  ) : null;
}

/** Tells an approver as whom the call would run. */
export function accountNotice({ snapshot }: CallerContext, { action }: FoundAction): Markup | null {
  if (!action.account) return null;
  const owner = activeOwnerOf(snapshot, action.agent)?.id;
  const account = owner && snapshot.get(accountsOf(owner)).find(({ id }) => id === action.account);
  return account ? (
    <Notice>
      It runs with the account of <Text>{owner}</Text> at <Text>{action.upstream}</Text>
      <Text>{account.name ? ` (${account.name})` : ""}</Text>, and with no other.
    </Notice>
  ) : (
    <Notice tone="warn">The account that it was asked for is no longer connected, so it cannot run.</Notice>
  );
}

/** Each of the person's agents at each upstream that takes their own account. */
function ConsentsTable({ context: { caller, snapshot } }: { context: CallerContext }): Markup {
  const rows = agentsOwnedBy(snapshot, caller.id).flatMap(({ id: agent }) =>
    [...snapshot.policy.upstreams.values()].flatMap((upstream) => {
      const use = accountUseOf(upstream, agent);
      const account = use && findAccount(snapshot, caller.id, use);
      const usable = account?.grant && account.agents.includes(agent) ? account : null;
      return use ? { agent, upstream: upstream.name, usable } : [];
    }),
  );
  return (
    <Table
      rows={rows}
      empty="None of your agents calls an upstream with your own account."
      columns={{
        Agent: ({ agent }) => <Link href={principalHref(agent)}>{agent}</Link>,
        Upstream: ({ upstream }) => <Text>{upstream}</Text>,
        State: ({ usable }) =>
          usable ? <Badge tone="good">Acts as you</Badge> : <Badge>Not connected</Badge>,
        Manage: ({ agent, upstream, usable }) =>
          usable ? (
            <PostButton action={href(`/accounts/${usable.id}/end`)} fields={{ agent }}>
              Withdraw
            </PostButton>
          ) : (
            <a
              class="button small"
              href={href("/accounts/connect", { agent, upstream })}
              aria-label={`Connect ${agent} to ${upstream}`}
            >
              Connect
            </a>
          ),
      }}
    />
  );
}

const nav = {
  section: "accounts",
  label: "Your accounts",
  order: 96,
  isShownTo: ({ snapshot }: CallerContext) => userCredentialsOf(snapshot).length > 0,
  icon: "M2 4h16v12H2zM7 10a1.5 1.5 0 1 0 0-3 1.5 1.5 0 0 0 0 3zM4.5 13h5M12 8h3.5M12 11h3.5",
};

const list = page({ path: "/accounts", access: PEOPLE, nav }, async ({ context }) => ({
  title: "Your accounts",
  section: nav.section,
  lead: "Where your agents act as you, with your own account.",
  body: (
    <>
      <Card title="Accounts">
        <AccountsTable context={context} person={context.caller.id} />
      </Card>
      <Card title="Your agents">
        <ConsentsTable context={context} />
      </Card>
    </>
  ),
}));

const end = form(
  {
    path: "/accounts/:id/end",
    name: "account.end",
    access: PEOPLE,
    body: z.object({ agent: z.string().optional(), person: z.string().optional() }),
  },
  async ({ context, param, body: { agent, person = context.caller.id } }) => {
    const ended = await askChange(context, "endAccount", { id: param("id"), agent });
    if (isRefusal(ended)) return ended;
    const back = person === context.caller.id ? href("/accounts") : principalHref(person);
    return redirect(
      context,
      back,
      agent ? `${agent} can no longer use the account.` : "The account is disconnected.",
    );
  },
);

export const accountListRoutes: ConsoleRoute[] = [list, end];
