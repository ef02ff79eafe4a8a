import * as z from "zod";
import type { CallerContext } from "../../../kernel/context.ts";
import { callsInFlight } from "../../../kernel/control/engage-kill.ts";
import { scopeProblem } from "../../../kernel/control/kills.ts";
import { ACTIVE_KILLS, type ControlSnapshot } from "../../../kernel/control/snapshot.ts";
import type { Coverage } from "../../../kernel/model/kill.ts";
import { describeAccess, hasAccess, PEOPLE, RESPONDERS } from "../../../kernel/model/principal.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { maySeeAgent, seesAll } from "../../../kernel/visibility.ts";
import { killScope } from "../../api/schemas.ts";
import { href } from "../paths.ts";
import { page } from "../route.ts";
import { Card, Field, Notice } from "../ui/components.tsx";
import { KillIcon } from "../ui/layout.tsx";
import type { Markup } from "../ui/view.ts";
import { EarlierKills, KillCard } from "./cards.tsx";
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

export const killPage = page(
  { path: "/kill", access: PEOPLE, query: coverageSchema },
  async ({ context, query, panels }) => {
    const problem = scopeProblem(context.snapshot, query.scope);
    if (problem) return problem;
    const active = context.snapshot.get(ACTIVE_KILLS);
    const { snapshot, caller } = context;
    const [previews, everyInFlight, kills, waiting, links] = await Promise.all([
      seesAll(snapshot, caller) && previewKill(context, query),
      callsInFlight(context, EVERYTHING),
      askControl(context.stubs, "listKills", { limit: KILLS_LISTED }),
      active.length > 0 ? askControl(context.stubs, "waitingChanges", null) : [],
      Promise.all(active.map((kill) => panels("kill", kill))),
    ]);
    const calls = everyInFlight.calls.filter(({ agent }) => maySeeAgent(snapshot, caller, agent));
    const inFlight = { ...everyInFlight, calls };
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
              {previews && <Preview coverage={query} previews={previews} inFlight={inFlight} />}
            </div>
          </div>
          <div id="active-kills" class="stack" data-follows data-ends-notice>
            {active.map((kill, index) => (
              <KillCard context={context} kill={kill} waiting={waiting} links={links[index]} />
            ))}
          </div>
          <div id="in-flight" data-follows>
            <CallsInFlight inFlight={inFlight} />
          </div>
          <div id="earlier-kills" data-follows>
            <EarlierKills kills={kills} />
          </div>
        </>
      ),
    };
  },
);
