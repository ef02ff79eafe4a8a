import type { Child } from "hono/jsx";
import type { CallerContext } from "../../../kernel/context.ts";
import { ADMINS, hasAccess, type KeyRecord, type Principal } from "../../../kernel/model/principal.ts";
import { principalHref } from "../paths.ts";
import { Badge, Card, Code, Field, PostButton, Table, Text } from "../ui/components.tsx";
import { Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";

interface HeldKey {
  holder: Principal;
  key: KeyRecord;
}

export interface PrincipalProps {
  context: CallerContext;
  principal: Principal;
}

export function keyColumns({ caller, clock }: CallerContext): Record<string, (row: HeldKey) => Child> {
  const now = clock.now();
  const revoke = ({ holder, key }: HeldKey): Child => (
    <PostButton
      action={principalHref(holder.id, `/keys/${key.id}/revoke`)}
      confirm={`Revoke this key of ${holder.id}? Its unspent approvals end with it.`}
    >
      Revoke
    </PostButton>
  );
  return {
    Key: ({ key }) => <Code>{key.id}</Code>,
    Upstream: ({ key }) => key.upstream && <Text>{key.upstream}</Text>,
    Issued: ({ key }) => <Time at={key.created_at} now={now} />,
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
          <option>{name}</option>
        ))}
      </select>
    </Field>
  );
}

export function KeysCard({ context, principal }: PrincipalProps): Markup {
  return (
    <Card title="API keys">
      <Table
        rows={principal.keys.map((key) => ({ holder: principal, key }))}
        empty="None."
        columns={keyColumns(context)}
      />
      {hasAccess(context.caller, ADMINS) && (
        <details>
          <summary>Issue another key</summary>
          <form method="post" action={principalHref(principal.id, "/keys")} class="stack">
            <div class="fields">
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
