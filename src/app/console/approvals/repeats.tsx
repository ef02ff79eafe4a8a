import type { Child } from "hono/jsx";
import type { HtmlEscapedString } from "hono/utils/html";
import { findAction } from "../../../kernel/actions/find.ts";
import type { CallerContext } from "../../../kernel/context.ts";
import { type CallOutcome, describeOutcome } from "../../../kernel/model/outcome.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import type { StoredAction } from "../../../kernel/shard/actions.ts";
import { actionHref } from "../paths.ts";
import { Badge, Notice } from "../ui/components.tsx";
import { CallSentence } from "../ui/outcome.tsx";

interface Props {
  context: CallerContext;
  action: StoredAction;
}

/** Null when the earlier action is no longer kept. */
async function earlierOutcome({ context, action: { repeatOf } }: Props): Promise<CallOutcome | null> {
  const earlier = repeatOf === null ? null : await findAction(context, repeatOf);
  return isRefusal(earlier) ? null : (earlier?.outcome ?? null);
}

/** Asking again after a failure repeats nothing, and must not look like paying twice. */
export async function RepeatBadge(props: Props): Promise<HtmlEscapedString> {
  const outcome = await earlierOutcome(props);
  const ran = outcome && describeOutcome(outcome).ran;
  return ran === false ? (
    <Badge>Retry</Badge>
  ) : (
    <Badge tone="warn">{ran ? "Repeat" : "Possible repeat"}</Badge>
  );
}

export async function repeatNotice(props: Props): Promise<Child> {
  const { repeatOf } = props.action;
  if (!repeatOf) return null;
  const outcome = await earlierOutcome(props);
  return (
    <Notice tone={outcome && describeOutcome(outcome).ran === false ? "plain" : "warn"}>
      This exact request <a href={actionHref(repeatOf)}>was approved before</a>.{" "}
      {outcome && <CallSentence outcome={outcome} subject="That call" />}
    </Notice>
  );
}
