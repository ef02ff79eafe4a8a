import type { Action } from "../../core/action/action.ts";
import { parseOwnJson } from "../../core/json/parse.ts";
import type { Principal } from "../../core/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../core/refusal.ts";
import { beyondScope } from "../../core/review/controls/binding.ts";
import { isAgentsOwn } from "../../core/review/independence.ts";
import { type Evidence, type Heartbeat, signedText } from "../../core/review/statements.ts";
import { quoted } from "../../core/text.ts";
import { importPublicKey, thumbprint, verifySignature } from "../../core/token/signing.ts";
import type { Ruled } from "../../state/shard/approvals.ts";
import { findAction } from "../actions.ts";
import { heldActionText } from "../held-request.ts";
import { ask, type Visit } from "../visit.ts";

/** A verifier speaks only for itself, and only with the key that it was registered with. */
function notOwnWord(
  { id, public_key }: Principal,
  author: string,
  statement: Evidence | Heartbeat,
): Refusal | null {
  if (!public_key)
    return refuse("forbidden", "This verifier was registered without a public_key, so it can sign nothing.");
  if (author !== id) return refuse("forbidden", `"${id}" cannot speak for ${quoted(author)}.`);
  const kid = thumbprint(public_key);
  if (statement.kid !== kid)
    return refuse("bad_request", `kid must be the thumbprint of this verifier's key, ${kid}.`);
  return verifySignature(importPublicKey(public_key), signedText(statement), statement.signature)
    ? null
    : refuse("bad_request", "The signature does not verify with this verifier's key.");
}

function vouchesForItself({ caller }: Visit, agent: string): Refusal | null {
  return isAgentsOwn(caller, agent)
    ? refuse("forbidden", `"${agent}" operates this verifier, which therefore cannot vouch for it.`)
    : null;
}

export async function submitEvidence(visit: Visit, id: string, item: Evidence): Promise<Ruled | Refusal> {
  const found = notOwnWord(visit.caller, item.reviewer, item) ?? (await findAction(visit, id));
  if (isRefusal(found)) return found;
  const partial = item.stance === "supports" && vouchesForItself(visit, found.action.agent);
  if (partial) return partial;
  if (!found.payload) return refuse("conflict", "The action's request is no longer kept.");
  if (item.stance === "refutes" && item.expires_at !== undefined)
    return refuse("bad_request", "A refutation does not expire: leave expires_at out.");
  if (item.stance === "supports" && item.scope) {
    const text = await heldActionText(visit, { id, payload: found.payload });
    if (isRefusal(text)) return text;
    const [beyond] = beyondScope(parseOwnJson<Action>(text), item.scope);
    if (beyond)
      return refuse("bad_request", `The action's ${beyond} is broader than this evidence supports.`);
  }
  return ask(visit, found.shard, "attachEvidence", { id, item });
}

export function watchedAgent({ directory }: Visit, id: string): Principal | Refusal {
  const agent = directory.principals.get(id);
  return agent?.kind === "agent" && agent.active
    ? agent
    : refuse("not_found", `There is no active agent ${quoted(id)}.`);
}

export async function submitHeartbeat(visit: Visit, event: Heartbeat): Promise<Ruled | Refusal> {
  const agent = notOwnWord(visit.caller, event.monitor, event) ?? watchedAgent(visit, event.agent);
  if (isRefusal(agent)) return agent;
  const partial = vouchesForItself(visit, agent.id);
  if (partial) return partial;
  if ((event.sequence === 0) !== (event.previous_hash === null))
    return refuse("bad_request", "previous_hash must be null at sequence 0, and only there.");
  return ask(visit, agent.shard, "recordHeartbeat", event);
}
