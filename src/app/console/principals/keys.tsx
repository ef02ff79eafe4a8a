import type { Child } from "hono/jsx";
import type { CallerContext } from "../../../kernel/context.ts";
import { ADMINS, hasAccess, type KeyRecord, type Principal } from "../../../kernel/model/principal.ts";
import { visible } from "../../../kernel/model/text.ts";
import { maySeeAgent } from "../../../kernel/visibility.ts";
import type { ConsolePart } from "../../feature.ts";
import { principalHref } from "../paths.ts";
import { Badge, Card, Code, Field, PostButton, Table, Text } from "../ui/components.tsx";
import { fromNow, Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";

interface HeldKey {
  holder: Principal;
  key: KeyRecord;
}

export interface PrincipalProps {
  context: CallerContext;
  principal: Principal;
}

/** The keys of these principals. `more` comes before the other columns. */
export async function keyTable(
  context: CallerContext,
  holders: Principal[],
  parts: ConsolePart[],
  more: Record<string, (row: HeldKey) => Child> = {},
): Promise<Markup> {
  const rows = holders.flatMap((holder) => holder.keys.map((key) => ({ holder, key })));
  const uses = await parts
    .find(({ keyUses }) => keyUses)
    ?.keyUses?.(
      context,
      rows.map(({ key }) => key.id),
    );
  return <Table rows={rows} empty="No keys found." columns={{ ...more, ...keyColumns(context, uses) }} />;
}

function keyColumns(
  { caller, clock, snapshot }: CallerContext,
  uses: Map<string, number> | null | undefined,
): Record<string, (row: HeldKey) => Child> {
  const now = clock.now();
  const lastCall = ({ holder, key }: HeldKey): string => {
    if (!maySeeAgent(snapshot, caller, holder.id)) return "not shown";
    if (!uses) return "not known";
    const at = uses.get(key.id);
    return at === undefined ? "none recorded" : fromNow(Math.min(0, at - now));
  };
  const revoke = (row: HeldKey): Child => {
    const { holder, key } = row;
    const name = key.label ? `"${visible(key.label)}" (${key.id})` : key.id;
    const issued = fromNow(Math.min(0, Date.parse(key.created_at) - now));
    return (
      <PostButton
        action={principalHref(holder.id, `/keys/${key.id}/revoke`)}
        confirm={`Revoke the key ${name} of ${holder.id}? Issued ${issued}; last call: ${lastCall(row)}. Its unspent approvals end with it.`}
      >
        Revoke
      </PostButton>
    );
  };
  return {
    Key: ({ key }) => (
      <span class="subjects">
        {key.label && <Text>{key.label}</Text>}
        <Code>{key.id}</Code>
        {key.upstream && (
          <span class="muted small">
            Default upstream: <Text>{key.upstream}</Text>
          </span>
        )}
      </span>
    ),
    Issued: ({ key }) => <Time at={key.created_at} now={now} />,
    "Last call": lastCall,
    Expires: ({ key: { expires_at } }) => {
      if (!expires_at) return "Never";
      return Date.parse(expires_at) > now ? (
        <Time at={expires_at} now={now} />
      ) : (
        <Badge tone="warn">Expired</Badge>
      );
    },
    ...(hasAccess(caller, ADMINS) && { Manage: revoke }),
  };
}

export function UpstreamField({ context }: { context: CallerContext }): Markup {
  return (
    <Field label="Default upstream" hint="For an SDK that takes only a host.">
      <select name="upstream">
        <option value="">None</option>
        {[...context.snapshot.policy.upstreams.keys()].map((name) => (
          <option value={name}>{name}</option>
        ))}
      </select>
    </Field>
  );
}

export async function keysCard(
  { context, principal }: PrincipalProps,
  parts: ConsolePart[],
): Promise<Markup> {
  const action = principalHref(principal.id, "/keys");
  return (
    <Card title="API keys">
      {await keyTable(context, [principal], parts)}
      {hasAccess(context.caller, ADMINS) && !principal.connected && (
        <details data-holds={action}>
          <summary>Issue another key</summary>
          <form method="post" action={action} class="stack">
            {" "}
            <div class="fields">
              <Field label="Label (optional)" hint="Where it is used, to tell it from the others.">
                <input name="label" maxlength={60} autocomplete="off" />
              </Field>
              {principal.kind === "agent" && <UpstreamField context={context} />}
              <Field label="Last day (optional)" hint="It expires at the end of that day, in UTC.">
                <input type="date" name="last_day" />
              </Field>
            </div>
            <p>
              <button type="submit" class="button">
                Issue the key
              </button>
            </p>
          </form>
        </details>
      )}
    </Card>
  );
}
