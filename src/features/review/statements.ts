import { findAction } from "../../kernel/actions/find.ts";
import { heldActionText } from "../../kernel/actions/held-request.ts";
import { ask, type CallerContext } from "../../kernel/context.ts";
import type { Action } from "../../kernel/model/action/action.ts";
import { isAgentsOwn } from "../../kernel/model/independence.ts";
import { parseOwnJson } from "../../kernel/model/json/parse.ts";
import type { Principal } from "../../kernel/model/principal.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { quoted } from "../../kernel/model/text.ts";
import { importPublicKey, thumbprint, verifySignature } from "../../kernel/model/token/signing.ts";
import type { ReceiptRef } from "../../kernel/shard/approvals.ts";
import { maySeeAgent } from "../../kernel/visibility.ts";
import { beyondScope } from "./model/controls/binding.ts";
import { type Evidence, type Heartbeat, signedText } from "./model/statements.ts";

/** A verifier speaks only for itself, and only with the key that it was registered with. */
function checkAuthor(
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

function checkNotOwnAgent({ caller }: CallerContext, agent: string): Refusal | null {
  return isAgentsOwn(caller, agent)
    ? refuse("forbidden", `"${agent}" operates this verifier, which therefore cannot vouch for it.`)
    : null;
}

export async function submitEvidence(
  context: CallerContext,
  id: string,
  item: Evidence,
): Promise<ReceiptRef | Refusal> {
  const found = checkAuthor(context.caller, item.reviewer, item) ?? (await findAction(context, id));
  if (isRefusal(found)) return found;
  const partial = item.stance === "supports" && checkNotOwnAgent(context, found.action.agent);
  if (partial) return partial;
  if (!found.payload) return refuse("conflict", "The action's request is no longer kept.");
  if (item.stance === "refutes" && item.expires_at !== undefined)
    return refuse("bad_request", "A refutation does not expire: leave expires_at out.");
  if (item.stance === "supports" && item.scope) {
    const text = await heldActionText(context, { id, payload: found.payload });
    if (isRefusal(text)) return text;
    const [beyond] = beyondScope(parseOwnJson<Action>(text), item.scope);
    if (beyond)
      return refuse("bad_request", `The action's ${beyond} is broader than this evidence supports.`);
  }
  return ask(context, found.shard, "attachEvidence", { id, item });
}

/** Registering an agent makes no snapshot stale, so this isolate may not have heard of it. */
export async function watchedAgent(
  { snapshot, cache, caller }: CallerContext,
  id: string,
): Promise<Principal | Refusal> {
  const agent = snapshot.principals.get(id) ?? (await cache.reloadForStranger()).principals.get(id);
  return agent?.kind === "agent" && agent.active && maySeeAgent(snapshot, caller, id)
    ? agent
    : refuse("not_found", `There is no active agent ${quoted(id)}.`);
}

export async function submitHeartbeat(
  context: CallerContext,
  event: Heartbeat,
): Promise<ReceiptRef | Refusal> {
  const agent =
    checkAuthor(context.caller, event.monitor, event) ?? (await watchedAgent(context, event.agent));
  if (isRefusal(agent)) return agent;
  const partial = checkNotOwnAgent(context, agent.id);
  if (partial) return partial;
  if ((event.sequence === 0) !== (event.previous_hash === null))
    return refuse("bad_request", "previous_hash must be null at sequence 0, and only there.");
  return ask(context, agent.shard, "recordHeartbeat", event);
}
