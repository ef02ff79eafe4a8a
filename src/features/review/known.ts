import { type InformedOffline, informOffline, keptCircumstances, pathsRead } from "../../app/knowledge.ts";
import type { DescribedSubject, Description } from "../../kernel/model/action/action.ts";
import { partsRead } from "../../kernel/model/json/paths.ts";
import { isJsonObject, type JsonObject } from "../../kernel/model/json/value.ts";
import { decide } from "../../kernel/model/policy/decide.ts";
import { keptFacts } from "../../kernel/model/policy/knowledge.ts";
import type { Policy } from "../../kernel/model/policy/policy.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import type { ReviewInputs } from "./shard/inputs.ts";

/** Any person can fetch a packet, so it has only those members of the context that the policy reads. */
function contextRead(
  policy: Policy,
  subject: DescribedSubject,
  context: JsonObject | null,
): JsonObject | null {
  const parts = context && partsRead(context, pathsRead(policy, subject, "session"));
  return isJsonObject(parts) ? parts : null;
}

/** An action's subjects with the facts, context and memory that it was judged on. */
export function asJudged(
  policy: Policy,
  description: Description,
  { action, payload }: ReviewInputs,
): InformedOffline | Refusal {
  const occasion = { agent: action.assessment.agent, count: action.count, now: action.assessment.at };
  const inform = (isWhole: boolean): InformedOffline | Refusal =>
    informOffline(policy, description, occasion, (subject, index) => {
      const kept = payload?.knowledge?.[index];
      const { session, memory } = keptCircumstances(kept, action.session);
      const facts = (kept?.facts ?? []).map((fact) => (isWhole ? fact : { ...fact, whole: undefined }));
      return {
        facts: kept ? keptFacts({ ...kept, facts }, true) : {},
        session: contextRead(policy, subject, session),
        memory,
      };
    });
  const reading = (informed: InformedOffline | Refusal): string =>
    isRefusal(informed)
      ? informed.detail
      : JSON.stringify([
          informed.lacking,
          informed.subjects.map(({ target, amount, currency }) => [target, amount, currency]),
          decide(policy, action.upstream, informed.subjects, occasion),
        ]);
  // A whole fact goes in only where the parts that approvers see would give another result.
  const [parts, whole] = [inform(false), inform(true)];
  return reading(parts) === reading(whole) ? parts : whole;
}
