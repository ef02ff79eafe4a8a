import { askChange } from "../../app/changes.ts";
import { actorOf, type CallerContext } from "../../kernel/context.ts";
import type { Changed } from "../../kernel/control/change.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { timestamp } from "../../kernel/model/time.ts";
import { consoleUrl } from "../../kernel/protocols/links.ts";

export interface EnrolmentLink {
  url: string;
  expires_at: string;
}

/** The secret is in the fragment, which reaches no log and no chat app's link preview. */
export async function issueEnrolmentLink(
  context: CallerContext,
  id: string,
): Promise<Changed<EnrolmentLink> | Refusal> {
  const changed = await askChange(context, "issueEnrolment", { id, keyId: actorOf(context).keyId });
  if (isRefusal(changed)) return changed;
  const { ticket, expiresAt } = changed.result;
  const result = { url: consoleUrl(context.origin, `/enrol#${ticket}`), expires_at: timestamp(expiresAt) };
  return { ...changed, result };
}
