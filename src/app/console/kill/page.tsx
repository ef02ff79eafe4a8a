import * as z from "zod";
import type { CallerContext } from "../../../kernel/context.ts";
import { callsInFlight } from "../../../kernel/control/engage-kill.ts";
import { scopeProblem } from "../../../kernel/control/kills.ts";
import { ACTIVE_KILLS, type ControlSnapshot } from "../../../kernel/control/snapshot.ts";
import type { Coverage, Kill } from "../../../kernel/model/kill.ts";
import { describeAccess, hasAccess, PEOPLE, RESPONDERS } from "../../../kernel/model/principal.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { killScope } from "../../api/schemas.ts";
import { href } from "../paths.ts";
import { page } from "../route.ts";
import { Badge, Card, Facts, Field, Notice, Prose, Table, Text } from "../ui/components.tsx";
import { describeCoverage, KillIcon } from "../ui/layout.tsx";
import { Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";
import { CallsInFlight, Preview, previewKill } from "./preview.tsx";

const EVERYTHING: Coverage = { scope: "all", mode: "all" };
const KILLS_LISTED = 20;
export const DEFAULT_REASON = "Stopped while we investigate";

export const coverageSchema = z.object({
  scope: killScope.default("all"),
  mode: z.enum(["all", "writes"]).default("all"),
});

function ScopeOptions({ snapshot, chosen }: { snapshot: ControlSnapshot; chosen: string }): Markup {
  const agents = [...snapshot.principals.values()].filter(({ kind, active }) => kind === "agent" && active);
  const groups = Object.entries({
    agent: agents.map(({ id }) => id),
    upstream: [...snapshot.policy.upstreams.keys()],
    operation: snapshot.policy.operations.map(({ name }) => name),
  }).map(([kind, names]) => ({ kind, scopes: names.sort().map((name) => `${kind}:${name}`) }));
  // An MCP tool can be stopped by a name that the policy does not list.
  const isListed = chosen === "all" || groups.some(({ scopes }) => scopes.includes(chosen));
  const option = (scope: string): Markup => (
    <option value={scope} selected={scope === chosen}>
      {scope.replace(":", " ")}
    </option>
  );
  return (
    <>
      <option value="all">Every agent, everywhere</option>
      {!isListed && option(chosen)}
      {groups.map(({ kind, scopes }) => (
        <optgroup label={`One ${kind}`}>{scopes.map(option)}</optgroup>
      ))}
    </>
  );
}

/** Every field has a default, so that submitting the form untouched stops everything. */
function EngageForm({ context, coverage }: { context: CallerContext; coverage: Coverage }): Markup {
  if (!hasAccess(context.caller, RESPONDERS))
    return <Notice tone="plain">Stopping calls is for {describeAccess(RESPONDERS)}.</Notice>;
  return (
    <form method="post" action={href("/kill")} class="stack">
      <Field label="Scope">
        <select name="scope" data-previews>
          <ScopeOptions snapshot={context.snapshot} chosen={coverage.scope} />
        </select>
      </Field>
      <Field label="Calls">
        <select name="mode" data-previews>
          <option value="all">Reads and writes</option>
          <option value="writes" selected={coverage.mode === "writes"}>
            Writes only
          </option>
        </select>
      </Field>
      <Field label="Reason">
        <input name="reason" maxlength={2000} placeholder={DEFAULT_REASON} autocomplete="off" />
      </Field>
      <button type="submit" class="button danger">
        <KillIcon />
        Stop these calls now
      </button>
    </form>
  );
}

function ActiveKill({ context, kill }: { context: CallerContext; kill: Kill }): Markup {
  return (
    <section class="card stack active-kill">
      <div class="card-title">
        <h2>
          Stopped: <Text>{describeCoverage(kill)}</Text>
        </h2>
        <Badge tone="bad">On</Badge>
      </div>
      <Facts
        facts={{
          Reason: <Prose>{kill.reason}</Prose>,
          By: kill.engaged_by,
          Since: <Time at={kill.engaged_at} />,
        }}
      />
      {hasAccess(context.caller, RESPONDERS) && (
        <form method="post" action={href(`/kill/${kill.id}/release`)} class="release">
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

function Released({ kills }: { kills: Kill[] }): Markup {
  return (
    <Card title="Earlier kills">
      <Table
        rows={kills.filter(({ released_at }) => released_at)}
        empty="None."
        columns={{
          Stopped: (kill) => <Text>{describeCoverage(kill)}</Text>,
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

export const killPage = page(
  { path: "/kill", access: PEOPLE, query: coverageSchema },
  async ({ context, query }) => {
    const problem = scopeProblem(context.snapshot, query.scope);
    if (problem) return problem;
    const [previews, inFlight, kills] = await Promise.all([
      previewKill(context, query),
      callsInFlight(context, EVERYTHING),
      askControl(context.stubs, "listKills", { limit: KILLS_LISTED }),
    ]);
    return {
      title: "Kill switch",
      lead: "Once it is confirmed, no call in its scope is admitted anywhere.",
      body: (
        <>
          <div class="kill-columns">
            <Card title="Stop calls">
              <EngageForm context={context} coverage={query} />
            </Card>
            <div id="preview" class="stack" data-live>
              <Preview coverage={query} previews={previews} inFlight={inFlight} />
            </div>
          </div>
          <div id="active-kills" class="stack" data-follows>
            {context.snapshot.get(ACTIVE_KILLS).map((kill) => (
              <ActiveKill context={context} kill={kill} />
            ))}
          </div>
          <div id="in-flight" data-follows>
            <CallsInFlight inFlight={inFlight} />
          </div>
          <Released kills={kills} />
        </>
      ),
    };
  },
);
