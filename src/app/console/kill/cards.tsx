import type { Child } from "hono/jsx";
import type { CallerContext } from "../../../kernel/context.ts";
import type { WaitingChange } from "../../../kernel/control/quorum.ts";
import type { Kill } from "../../../kernel/model/kill.ts";
import { ADMINS, hasAccess, PEOPLE, RESPONDERS } from "../../../kernel/model/principal.ts";
import { refuse } from "../../../kernel/model/refusal.ts";
import { quoted } from "../../../kernel/model/text.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { ChangeButtons, QuorumBadge } from "../changes.tsx";
import { href, killHref } from "../paths.ts";
import { page } from "../route.ts";
import { Badge, Card, Code, Facts, Field, Link, Prose, Table, Text } from "../ui/components.tsx";
import { describeCoverage } from "../ui/layout.tsx";
import { Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";

interface KillCardProps {
  context: CallerContext;
  kill: Kill;
  waiting: WaitingChange[];
  links: Child;
}

function WaitingRelease({ context, change }: { context: CallerContext; change: WaitingChange }): Markup {
  const hasAgreed = change.consents.some(({ id }) => id === context.caller.id);
  return (
    <div class="notice warn stack tight">
      <p>
        Release asked for by {change.consents.map(({ id }) => id).join(", ")}.{" "}
        <QuorumBadge context={context} change={change} />
      </p>
      <Prose>{String(change.details.reason)}</Prose>
      {hasAccess(context.caller, ADMINS) && (
        <div class="row">
          <ChangeButtons id={change.id} mayAgree={!hasAgreed} />
        </div>
      )}
    </div>
  );
}

export function KillCard({ context, kill, waiting, links }: KillCardProps): Markup {
  const { id, released_at, released_by, release_reason } = kill;
  const release = !released_at && waiting.find(({ details }) => details.kill_id === id);
  return (
    <section id={id} class={`card stack ${released_at ? "" : "active-kill"}`}>
      <div class="card-title">
        <h2>
          Stopped: <Text>{describeCoverage(kill)}</Text>
        </h2>
        {released_at ? <Badge>Released</Badge> : <Badge tone="bad">On</Badge>}
      </div>
      <Facts
        facts={{
          Reason: <Prose>{kill.reason}</Prose>,
          By: kill.engaged_by,
          Since: <Time at={kill.engaged_at} />,
          Released: released_at && <Step at={released_at} by={released_by} reason={release_reason} />,
        }}
      />
      <p class="row kill-links">{links}</p>
      {release && <WaitingRelease context={context} change={release} />}
      {!released_at && !release && hasAccess(context.caller, RESPONDERS) && (
        <form method="post" action={href(`/kill/${id}/release`)} class="release">
          <Field label="Why is it safe to release?">
            <input name="reason" required maxlength={2000} autocomplete="off" />
          </Field>
          <button type="submit" class="button">
            Release
          </button>
        </form>
      )}
    </section>
  );
}

export const oneKillPage = page({ path: "/kill/:id", access: PEOPLE }, async ({ context, param, panels }) => {
  // Newest first, so the kill is the first that sorts before its own id with something appended.
  const [kill] = await askControl(context.stubs, "listKills", { before: `${param("id")} `, limit: 1 });
  if (kill?.id !== param("id")) return refuse("not_found", `There is no kill ${quoted(param("id"))}.`);
  const waiting = await askControl(context.stubs, "waitingChanges", null);
  return {
    title: "A kill",
    lead: <Code>{kill.id}</Code>,
    body: <KillCard context={context} kill={kill} waiting={waiting} links={await panels("kill", kill)} />,
  };
});

export function EarlierKills({ kills }: { kills: Kill[] }): Markup {
  return (
    <Card title="Earlier kills">
      <Table
        rows={kills.filter(({ released_at }) => released_at)}
        empty="None."
        columns={{
          Stopped: (kill) => <Link href={killHref(kill.id)}>{describeCoverage(kill)}</Link>,
          Engaged: ({ engaged_at, engaged_by, reason }) => (
            <Step at={engaged_at} by={engaged_by} reason={reason} />
          ),
          Released: (kill) =>
            kill.released_at && (
              <Step at={kill.released_at} by={kill.released_by} reason={kill.release_reason} />
            ),
        }}
      />
    </Card>
  );
}

function Step({ at, by, reason }: { at: string; by: string | null; reason: string | null }): Markup {
  return (
    <>
      <Text>{reason}</Text>
      <div class="muted small">
        {by}, <Time at={at} />
      </div>
    </>
  );
}
