import type { Child } from "hono/jsx";
import { askChange } from "../../../app/changes.ts";
import { afterChange } from "../../../app/console/changes.tsx";
import { principalHref } from "../../../app/console/paths.ts";
import { secretView } from "../../../app/console/principals/secret.tsx";
import { redirect } from "../../../app/console/reply.ts";
import { type Answer, type ConsoleRoute, form } from "../../../app/console/route.ts";
import { Card, PostButton, Table, Text } from "../../../app/console/ui/components.tsx";
import { Time } from "../../../app/console/ui/time.tsx";
import type { Markup } from "../../../app/console/ui/view.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { passkeysOf } from "../../../kernel/control/passkeys.ts";
import { ADMINS, hasAccess, PEOPLE, type Principal } from "../../../kernel/model/principal.ts";
import { visible } from "../../../kernel/model/text.ts";
import { issueEnrolmentLink } from "../enrolment-link.ts";

export function passkeysCard(
  { caller, snapshot, clock }: CallerContext,
  { id, kind, active }: Principal,
): Markup | null {
  if (!active || kind !== "person") return null;
  const isAdmin = hasAccess(caller, ADMINS);
  const remove = (passkey: { id: string; label: string }): Child => (
    <PostButton
      action={principalHref(id, `/passkeys/${passkey.id}/remove`)}
      confirm={`Remove the passkey "${visible(passkey.label)}" of ${id}? Its logins and unspent approvals end with it.`}
    >
      Remove
    </PostButton>
  );
  return (
    <Card
      title="Passkeys"
      tools={
        isAdmin && <PostButton action={principalHref(id, "/enrolments")}>Make an enrolment link</PostButton>
      }
    >
      <Table
        rows={snapshot.get(passkeysOf(id))}
        empty="None. An admin can make an enrolment link."
        columns={{
          Device: ({ label }) => <Text>{label}</Text>,
          Site: ({ origin }) => <Text>{new URL(origin).hostname}</Text>,
          Enrolled: ({ created_at }) => <Time at={created_at} now={clock.now()} />,
          ...((isAdmin || caller.id === id) && { Manage: remove }),
        }}
      />
    </Card>
  );
}

export async function showEnrolmentLink(context: CallerContext, holder: string): Promise<Answer> {
  const advice = `Whoever opens it first can act as ${holder}, so send it privately. It lasts a day.`;
  return afterChange(context, await issueEnrolmentLink(context, holder), ({ url }) =>
    secretView({ title: `An enrolment link for ${holder}`, holder, secret: url, advice }),
  );
}

const issueLink = form(
  { path: "/principals/:id/enrolments", name: "enrolment.issue", access: ADMINS },
  ({ context, param }) => showEnrolmentLink(context, param("id")),
);

const removePasskey = form(
  { path: "/principals/:id/passkeys/:passkey/remove", name: "passkey.remove", access: PEOPLE },
  async ({ context, param }) => {
    const input = { id: param("id"), passkey_id: param("passkey") };
    const changed = await askChange(context, "removePasskey", input);
    return afterChange(context, changed, () =>
      redirect(context, principalHref(input.id), "The passkey is removed."),
    );
  },
);

export const passkeyRoutes: ConsoleRoute[] = [issueLink, removePasskey];
