import { listActions } from "../../../kernel/actions/find.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { agentsOwnedBy } from "../../../kernel/control/people.ts";
import { ADMINS, hasAccess, PEOPLE, RESPONDERS } from "../../../kernel/model/principal.ts";
import { isRefusal, refuse } from "../../../kernel/model/refusal.ts";
import { quoted } from "../../../kernel/model/text.ts";
import { ActionRow } from "../approvals/inbox.tsx";
import { href, principalHref } from "../paths.ts";
import { page } from "../route.ts";
import { Card, Code, Facts, PostButton, Text } from "../ui/components.tsx";
import { Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";
import { isEditable } from "./edit.tsx";
import { keysCard, type PrincipalProps } from "./keys.tsx";
import { PrincipalBadge, Roles } from "./lists.tsx";
import { memoryCard, memoryQuery } from "./memory.tsx";

const LATEST_ACTIONS = 5;

function Tools({ context: { caller, snapshot }, principal }: PrincipalProps): Markup {
  const { id, kind, active } = principal;
  const orphans = active ? [] : agentsOwnedBy(snapshot, id).map((agent) => agent.id);
  return (
    <>
      {isEditable(principal) && hasAccess(caller, ADMINS) && (
        <a class="button small" href={principalHref(id, "/edit")}>
          Edit
        </a>
      )}
      {orphans.length > 0 && hasAccess(caller, ADMINS) && (
        <PostButton
          action={principalHref(id, "/deactivate")}
          fields={{ agents: "true" }}
          confirm={`Deactivate ${orphans.join(", ")} for good? To keep one, give it another owner first.`}
          look="danger-outline"
        >
          Deactivate their agents
        </PostButton>
      )}
      {active && kind === "agent" && hasAccess(caller, RESPONDERS) && (
        <a class="button small danger-outline" href={href("/kill", { scope: `agent:${id}` })}>
          Stop this agent
        </a>
      )}
      {active && hasAccess(caller, ADMINS) && (
        <PostButton
          action={principalHref(id, "/deactivate")}
          confirm={`Deactivate ${id} for good? This cannot be undone, and the id cannot be used again.`}
          look="danger-outline"
        >
          Deactivate
        </PostButton>
      )}
    </>
  );
}

function Profile({ context: { snapshot }, principal }: PrincipalProps): Markup {
  const agents = agentsOwnedBy(snapshot, principal.id).map(({ id }) => <a href={principalHref(id)}>{id}</a>);
  const { roles, owner, email, public_key, dimensions = {}, created_at } = principal;
  const declared = Object.entries(dimensions).map(([name, value]) => [
    `Declared ${name.replace("_", " ")}`,
    <Text>{[value].flat().join(", ")}</Text>,
  ]);
  return (
    <Card>
      <Facts
        facts={{
          Roles: <Roles roles={roles} />,
          Owner: owner && <a href={principalHref(owner)}>{owner}</a>,
          Agents: agents.length > 0 && <span class="subjects">{agents}</span>,
          Email: email && <Text>{email}</Text>,
          "Public key": public_key && <Code>{public_key.x}</Code>,
          ...Object.fromEntries(declared),
          Registered: <Time at={created_at} />,
        }}
      />
    </Card>
  );
}

async function latestActions(context: CallerContext, agent: string): Promise<Markup | null> {
  const listed = await listActions(context, { agent, limit: LATEST_ACTIONS });
  if (isRefusal(listed) || listed.items.length === 0) return null;
  return (
    <section class="card action-list">
      <h2 class="batch-bar">Latest actions</h2>
      <ul>
        {listed.items.map((item) => (
          <ActionRow context={context} {...item} selectable={false} />
        ))}
      </ul>
    </section>
  );
}

export const principalPage = page(
  { path: "/principals/:id", access: PEOPLE, query: memoryQuery },
  async ({ context, param, panels, query, parts }) => {
    const principal = context.snapshot.principals.get(param("id"));
    if (!principal) return refuse("not_found", `There is no principal ${quoted(param("id"))}.`);
    const { id, kind, active } = principal;
    const cards = await Promise.all([
      kind === "agent" && latestActions(context, id),
      memoryCard({ context, principal }, query.session),
      panels("principal", principal),
      active && keysCard({ context, principal }, parts),
    ]);
    return {
      title: id,
      section: kind === "person" ? "people" : "agents",
      lead: (
        <div class="row">
          <PrincipalBadge context={context} principal={principal} />
          {{ agent: "Agent", person: "Person", verifier: "Verifier" }[kind]}
        </div>
      ),
      tools: [await panels("principalTools", principal), <Tools context={context} principal={principal} />],
      body: (
        <>
          <Profile context={context} principal={principal} />
          {cards}
        </>
      ),
    };
  },
);
