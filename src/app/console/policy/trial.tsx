import type { Child } from "hono/jsx";
import { z } from "zod";
import type { CallerContext } from "../../../kernel/context.ts";
import { POLICY } from "../../../kernel/control/snapshot.ts";
import { loadPolicy, policyRefusal } from "../../../kernel/model/policy/load.ts";
import { MAX_YAML_LENGTH } from "../../../kernel/model/policy/yaml-file.ts";
import { OVERSEERS } from "../../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../../kernel/model/refusal.ts";
import { askControl } from "../../../kernel/runtime/stubs.ts";
import { href } from "../paths.ts";
import { type ConsoleRoute, form, page, type RenderPanels } from "../route.ts";
import { Field } from "../ui/components.tsx";
import type { Markup } from "../ui/view.ts";
import { DiffCards } from "./diff.tsx";

/** A policy's text, with each byte percent-encoded. */
const MAX_FORM_BYTES = 3 * MAX_YAML_LENGTH + 1024;

const LEAD = "What it changes from the active policy, and what it would have decided. Nothing is applied.";

async function trialCards(
  context: CallerContext,
  text: string,
  panels: RenderPanels,
): Promise<Child[] | Refusal> {
  const { keys } = context.policies;
  const candidate = loadPolicy(text, keys);
  if (Array.isArray(candidate)) return policyRefusal(candidate);
  return [
    await panels("candidatePolicy", { candidate, command: "countersign policy replay FILE" }),
    <DiffCards keys={keys} before={context.snapshot.get(POLICY).text} after={text} />,
  ];
}

function DraftForm({ text }: { text: string }): Markup {
  return (
    <form method="post" action={href("/policy/draft")} class="card stack">
      <Field label="Draft">
        {/* A parser drops the first line break of a text area. */}
        <textarea
          wrap="off"
          name="text"
          class="draft"
          rows={20}
          required
          spellcheck={false}
          autocapitalize="off"
        >{`\n${text}`}</textarea>
      </Field>
      <p>
        <button type="submit" class="button primary">
          Replay the draft
        </button>
      </p>
    </form>
  );
}

const draftPage = page({ path: "/policy/draft", access: OVERSEERS }, async ({ context }) => ({
  title: "Try a draft",
  section: "policy",
  lead: "Edit the active policy, and see what that would have decided. Nothing is applied.",
  body: <DraftForm text={context.snapshot.get(POLICY).text} />,
}));

const replayDraft = form(
  {
    path: "/policy/draft",
    name: "policy.replay",
    access: OVERSEERS,
    body: z.object({ text: z.string() }),
    bodyLimit: MAX_FORM_BYTES,
  },
  async ({ context, body: { text }, panels }) => {
    const cards = await trialCards(context, text, panels);
    if (isRefusal(cards)) return { ...cards, facts: { fields: { text: cards.detail } } };
    return { title: "Draft", section: "policy", lead: LEAD, body: [cards, <DraftForm text={text} />] };
  },
);

const replayVersion = page(
  { path: "/policy/versions/:version/replay", access: OVERSEERS },
  async ({ context, param, panels }) => {
    const stored = await askControl(context.stubs, "policyByVersion", {
      version: Number(param("version")) || 0,
    });
    if (!stored) return refuse("not_found", "The policy has no such version.");
    const cards = await trialCards(context, stored.text, panels);
    return isRefusal(cards)
      ? cards
      : { title: `Replay of version ${stored.version}`, section: "policy", lead: LEAD, body: cards };
  },
);

export const trialRoutes: ConsoleRoute[] = [draftPage, replayDraft, replayVersion];
