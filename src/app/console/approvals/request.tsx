import type { FoundAction } from "../../../kernel/actions/find.ts";
import { heldRequest } from "../../../kernel/actions/held-payloads.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import type { Action } from "../../../kernel/model/action/action.ts";
import { originSchema } from "../../../kernel/model/action/origin.ts";
import { parseOwnJson } from "../../../kernel/model/json/parse.ts";
import type { StoredAction } from "../../../kernel/shard/actions.ts";
import { actionHref, principalHref } from "../paths.ts";
import { Badge, Code, Empty, Facts, Prose, Text } from "../ui/components.tsx";
import { Subjects } from "../ui/subjects.tsx";
import { Time } from "../ui/time.tsx";
import type { Markup } from "../ui/view.ts";
import { CheckedFacts } from "./checked-facts.tsx";
import { RequestParameters } from "./parameters.tsx";
import { repeatNotice } from "./repeats.tsx";
import { amountOfActions } from "./wording.tsx";

function Summary({ context, action }: { context: CallerContext; action: StoredAction }): Markup {
  const { agent, count, target, subjects } = action;
  const owner = context.snapshot.principals.get(agent)?.owner;
  const amount = amountOfActions([{ action, count: 1 }]);
  const total = amount ? `, ${amountOfActions([{ action, count }])} in all` : "";
  const isSingle = subjects.length === 1 || action.erased;
  return (
    <Facts
      facts={{
        "Asked by": (
          <>
            <a href={principalHref(agent)}>{agent}</a>
            {owner && <span class="muted"> (owner: {owner})</span>}
          </>
        ),
        Operation: isSingle && <Code>{action.operation}</Code>,
        Operations: !isSingle && <Subjects subjects={subjects} />,
        Target: isSingle && target !== null && <Code>{target}</Code>,
        [isSingle ? "Amount" : "Total"]: amount && <strong>{amount}</strong>,
        Executions: count > 1 && <strong>{`Up to ${count} times${total}`}</strong>,
        "Not before": action.notBefore > context.clock.now() && <Time at={action.notBefore} />,
      }}
    />
  );
}

/** Drawn from the stored request, which is what an approval sends. */
export async function requestDetails(
  context: CallerContext,
  { action, payload }: FoundAction,
  actionText: string | null,
): Promise<Markup> {
  const summary = <Summary context={context} action={action} />;
  if (!payload || actionText === null) {
    return (
      <>
        {summary}
        <Empty>The request is no longer kept.</Empty>
      </>
    );
  }
  const request = await heldRequest(context.env, action.id, payload);
  const sealed = parseOwnJson<Action>(actionText);
  const { method, path, query, bound, body } = request;
  return (
    <>
      {await repeatNotice({ context, action })}
      {summary}
      <p class="code-block request-line">
        <Code>{`${method} ${path || "/"}${query && "?"}${query}`}</Code>
        <span class="muted small">
          to{" "}
          <Text>{[...sealed.network_scope, ...sealed.filesystem_scope].join(", ") || request.upstream}</Text>
        </span>
      </p>
      <RequestParameters
        action={sealed}
        headers={bound}
        body={body}
        download={actionHref(action.id, "/body")}
      />
      <CheckedFacts knowledge={payload.knowledge} session={action.session} now={context.clock.now()} />
    </>
  );
}

const CHOOSERS = { requester: "The agent", search: "A keyword search", model: "A model" };

/** Shown apart and marked as unchecked, since a manipulated agent can give a convincing reason. */
export function AgentsWords({ action: { reason, ...action } }: { action: StoredAction }): Markup | null {
  const origin = originSchema.safeParse(action.origin).data;
  if (!reason && !origin) return null;
  return (
    <figure class="claim stack tight">
      <figcaption class="row small">
        <Badge tone="warn">Unchecked</Badge>
        <span class="muted">The agent's own words. Nothing has verified them.</span>
      </figcaption>
      {reason && reason !== origin?.goal && <Prose>{reason}</Prose>}
      {origin?.goal && <Prose>{origin.goal}</Prose>}
      {origin?.answers.map(({ question, answer }) => (
        <div>
          <span class="muted small">
            <Text>{question}</Text>
          </span>
          <Prose>{answer}</Prose>
        </div>
      ))}
      {origin && (
        <p class="muted small">
          {CHOOSERS[origin.operation_chosen_by]} chose the operation.
          {origin.model_fields.length > 0 && (
            <Text>{` A model filled in: ${origin.model_fields.join(", ")}.`}</Text>
          )}
        </p>
      )}
    </figure>
  );
}
