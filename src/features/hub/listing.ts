import { ask, type CallerContext, faultRefusal } from "../../kernel/context.ts";
import { agentOf } from "../../kernel/decide.ts";
import { parseOwnJson } from "../../kernel/model/json/parse.ts";
import type { JsonObject } from "../../kernel/model/json/value.ts";
import { selectsAgent } from "../../kernel/model/policy/policy.ts";
import type { Upstream } from "../../kernel/model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { formatDuration, SECOND } from "../../kernel/model/time.ts";
import { isMcp } from "../../kernel/protocols/mcp/request.ts";
import type { Tool } from "../../kernel/protocols/mcp/tools.ts";
import { protocolSubject } from "../../kernel/protocols/mcp/transport.ts";
import { canEverCall } from "../../kernel/protocols/mcp/visibility.ts";
import { within } from "../../kernel/runtime/clock.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import type { HubClient } from "./client.ts";
import { httpTools } from "./http-tools.ts";
import type { ServerRoute } from "./links.ts";
import { connectToolName } from "./names.ts";
import { fetchServerTools, keepListing, listingToKeep, offeredTools } from "./server-tools.ts";
import type { KeptListing } from "./shard.ts";

const WAIT = 3 * SECOND;
/** For a server that missed its time at the last listing. */
const WAIT_FOR_SLOW = SECOND;
/** A late listing goes on after the reply, for which the platform gives 30 s. */
const GIVE_UP_AFTER = 25 * SECOND;

function mayMatch(pattern: string, prefix: string): boolean {
  const [head = ""] = pattern.split("*");
  return head.startsWith(prefix) || (head !== pattern && prefix.startsWith(head));
}

/** Leaves out those that are killed, and those that no rule could let this agent use. They get no request. */
export function reachableUpstreams({ snapshot, caller }: CallerContext): Upstream[] {
  const { upstreams, rules } = snapshot.policy;
  const permitting = rules.filter(
    (rule) => rule.decision !== "BLOCK" && !rule.shadow && selectsAgent(rule, agentOf(caller)),
  );
  const patterns = permitting.flatMap(({ operations }) => operations);
  return [...upstreams.values()].filter(
    (upstream) =>
      (upstream.settings.mode === "observe" || patterns.some((one) => mayMatch(one, `${upstream.name}.`))) &&
      !snapshot.killCovering({
        agent: caller.id,
        upstream: upstream.name,
        subjects: [protocolSubject(upstream)],
      }),
  );
}

/** Goes on after its client has its reply. */
function startListing({ context, ...route }: ServerRoute): Promise<Tool[] | Refusal> {
  const connection = new AbortController();
  const stopTimer = context.clock.after(GIVE_UP_AFTER, () => connection.abort());
  return fetchServerTools({ ...route, context: { ...context, signal: connection.signal } })
    .catch((error) => faultRefusal("hub.listing", error))
    .finally(stopTimer);
}

/** The agent's roles and the server's pins may have changed since. */
function stillShown({ context, upstream }: ServerRoute, kept: string): Tool[] {
  return parseOwnJson<Tool[]>(kept).filter(
    ({ name }) =>
      canEverCall(context.snapshot.policy, upstream, agentOf(context.caller), name) &&
      !context.toolGuards.some((guard) => guard.refusalOf(context, `${upstream.name}.${name}`)),
  );
}

/** A server that misses its time is listed as it last was. Clients are told if its late answer differs. */
async function listInTime(route: ServerRoute, kept: KeptListing | undefined): Promise<Tool[] | Refusal> {
  const { context, upstream } = route;
  const listing = startListing(route);
  const wait = kept?.isSlow ? WAIT_FOR_SLOW : WAIT;
  const prompt = await within(context.clock, wait, listing);
  if (prompt) {
    const next = listingToKeep(route, prompt, false);
    if (next.tools !== (kept?.tools ?? null) || kept?.isSlow) await keepListing(route, next, false);
    return prompt;
  }
  const last = kept?.isSlow ? kept.tools : null;
  if (!kept?.isSlow) await keepListing(route, { upstream: upstream.name, isSlow: true, tools: null }, false);
  const keepLate = async (): Promise<void> => {
    const late = listingToKeep(route, await listing, true);
    if (late.tools !== last) await keepListing(route, late, true);
  };
  context.waitUntil(keepLate().catch((error) => logFault("hub.listing", error)));
  return last
    ? stillShown(route, last)
    : refuse("unavailable", `The MCP server did not list its tools within ${formatDuration(wait)}.`);
}

function connectTool(upstream: Upstream): Tool {
  return {
    name: connectToolName(upstream),
    description: `The tools of "${upstream.name}" need the user's own account there. This gives the link at which they connect it. Call it again once they have.`,
    inputSchema: { type: "object", properties: {} },
    annotations: { readOnlyHint: true },
  };
}

/** The result of `tools/list`. Its `_meta` says which servers are missing from it, and why. */
export async function listHubTools(context: CallerContext, client: HubClient): Promise<JsonObject> {
  const { caller, snapshot } = context;
  const kept = await ask(context, caller.shard, "readHubListings", {
    agent: caller.id,
    policy: snapshot.policy.hash,
  });
  const missing: JsonObject = {};
  const lists = reachableUpstreams(context).map(async (upstream) => {
    if (!isMcp(upstream)) return httpTools(context, upstream);
    const route = { context, client, upstream };
    const tools = await listInTime(
      route,
      kept.find((one) => one.upstream === upstream.name),
    );
    if (!isRefusal(tools)) return offeredTools(route, tools);
    missing[upstream.name] = { code: tools.refused, detail: tools.detail };
    return tools.refused === "connection_required" ? [connectTool(upstream)] : [];
  });
  const tools = (await Promise.all(lists)).flat();
  return {
    tools,
    ...(client.stateless && { ttlMs: 0, cacheScope: "private" }),
    ...(Object.keys(missing).length > 0 && { _meta: { "countersign/unlisted": missing } }),
  };
}
