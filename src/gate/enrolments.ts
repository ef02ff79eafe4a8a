import { isRefusal, type Refusal } from "../core/refusal.ts";
import { timestamp } from "../core/time.ts";
import { consoleUrl } from "../protocols/links.ts";
import type { Changed } from "../state/control/change.ts";
import { askControl } from "../state/links.ts";
import { actorOf, type Visit } from "./visit.ts";

export interface EnrolmentLink {
  url: string;
  expires_at: string;
}

/** The secret is in the fragment, which reaches no log and no chat app's link preview. */
export async function issueEnrolmentLink(
  visit: Visit,
  id: string,
): Promise<Changed<EnrolmentLink> | Refusal> {
  const actor = actorOf(visit);
  const changed = await askControl(visit.links, "issueEnrolment", {
    actor,
    input: { id, keyId: actor.keyId },
  });
  if (isRefusal(changed)) return changed;
  const { ticket, expiresAt } = changed.result;
  const result = { url: consoleUrl(visit.origin, `/enrol#${ticket}`), expires_at: timestamp(expiresAt) };
  return { ...changed, result };
}
