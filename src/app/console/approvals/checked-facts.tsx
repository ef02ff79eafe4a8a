import { parseOwnJson } from "../../../kernel/model/json/parse.ts";
import type { Json } from "../../../kernel/model/json/value.ts";
import type { KeptFact, KeptKnowledge } from "../../../kernel/model/policy/knowledge.ts";
import { Badge, Code } from "../ui/components.tsx";
import { Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";
import { JsonValues } from "./parameters.tsx";

function Fact({ fact: { name, source, readAt, mattered }, now }: { fact: KeptFact; now?: number }): Markup {
  return (
    <div class="parameters">
      <p class="muted small">
        Read from <Code>{source}</Code> <Time at={readAt} now={now} />
      </p>
      {mattered === null ? (
        <p>
          <Code>{`facts.${name}`}</Code> was too large to keep.
        </p>
      ) : (
        <JsonValues name={`facts.${name}`} value={parseOwnJson<Json>(mattered)} />
      )}
    </div>
  );
}

interface Props {
  knowledge: KeptKnowledge[] | undefined;
  session: string | null | undefined;
  now?: number;
}

/** What the rules knew beside the request. The model wrote none of it, unlike the agent's reason. */
export function CheckedFacts({ knowledge = [], session, now }: Props): Markup | null {
  const facts = knowledge.flatMap((kept) => kept.facts);
  if (facts.length === 0 && !session) return null;
  const context = knowledge[0] && parseOwnJson<Json>(knowledge[0].session);
  return (
    <figure class="checked stack tight">
      <figcaption class="row small">
        <Badge tone="good">Checked by the gateway</Badge>
        {facts.length > 0 && (
          <span class="muted">The parts that the rules read. They can have changed since.</span>
        )}
      </figcaption>
      {facts.map((fact) => (
        <Fact fact={fact} now={now} />
      ))}
      {session && (
        <div class="parameters">
          <p class="muted small">
            In the session <Code>{session}</Code>, whose context the model cannot change
          </p>
          {context && <JsonValues name="session" value={context} />}
        </div>
      )}
    </figure>
  );
}
