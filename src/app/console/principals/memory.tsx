import type { Child } from "hono/jsx";
import { z } from "zod";
import { ask } from "../../../kernel/context.ts";
import { ADMINS, hasAccess, RESPONDERS } from "../../../kernel/model/principal.ts";
import { refuse } from "../../../kernel/model/refusal.ts";
import { quoted } from "../../../kernel/model/text.ts";
import { principalHref } from "../paths.ts";
import { redirect } from "../reply.ts";
import { form } from "../route.ts";
import { Badge, Card, Code, Empty, Facts, PostButton } from "../ui/components.tsx";
import type { Markup } from "../ui/view.ts";
import type { PrincipalProps } from "./keys.tsx";

const VALUES_LISTED = 100;

export const memoryQuery = z.object({
  session: z
    .string()
    .trim()
    .regex(/^ses_\w{1,80}$/, "must be a session's id")
    .optional(),
});

function Remembered({ values }: { values: string[] | null }): Markup {
  if (values === null) return <Badge tone="bad">Incomplete: rules that read it block</Badge>;
  return (
    <span class="subjects">
      {values.slice(0, VALUES_LISTED).map((value) => (
        <Code>{value}</Code>
      ))}
      {values.length > VALUES_LISTED && <span class="muted">and {values.length - VALUES_LISTED} more</span>}
    </span>
  );
}

/** It holds what upstreams have told the agent, so it is for fewer people than the rest of the page. */
export async function memoryCard(
  { context, principal: { id, kind, shard } }: PrincipalProps,
  session?: string,
): Promise<Child> {
  const remembers = context.snapshot.policy.operations.some(({ remember }) => remember.size > 0);
  if (kind !== "agent" || !remembers || !hasAccess(context.caller, RESPONDERS)) return null;
  const lists = Object.entries(await ask(context, shard, "listMemory", { agent: id, session }));
  const clear = lists.length > 0 && hasAccess(context.caller, ADMINS) && (
    <PostButton
      action={principalHref(id, "/memory/clear")}
      fields={{ session }}
      confirm={`Clear the memory of ${session ?? id}? Rules will judge its calls as if it had read nothing.`}
    >
      Clear the memory
    </PostButton>
  );
  return (
    <Card title={session ? `Memory of ${session}` : "Memory"} tools={clear}>
      {lists.length === 0 ? (
        <Empty>Nothing is remembered.</Empty>
      ) : (
        <Facts
          facts={Object.fromEntries(
            lists.map(([name, values]) => [`memory.${name}`, <Remembered values={values} />]),
          )}
        />
      )}
      <form class="finder" action={principalHref(id)}>
        <input
          name="session"
          value={session}
          aria-label="Session"
          placeholder="A session's id"
          autocomplete="off"
        />
        <button type="submit" class="button">
          Show its memory
        </button>
      </form>
    </Card>
  );
}

export const clearMemoryForm = form(
  { path: "/principals/:id/memory/clear", name: "memory.clear", access: ADMINS, body: memoryQuery },
  async ({ context, param, body: { session } }) => {
    const agent = context.snapshot.principals.get(param("id"));
    if (agent?.kind !== "agent") return refuse("not_found", `There is no agent ${quoted(param("id"))}.`);
    await ask(context, agent.shard, "clearMemory", { agent: agent.id, session, by: context.caller.id });
    return redirect(
      context,
      principalHref(agent.id, session ? `?session=${session}` : ""),
      "The memory is cleared.",
    );
  },
);
