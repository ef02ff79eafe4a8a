import { ask } from "../../kernel/context.ts";
import { parseOwnJson } from "../../kernel/model/json/parse.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { fetchTools } from "../../kernel/protocols/mcp/client.ts";
import type { Tool } from "../../kernel/protocols/mcp/tools.ts";
import {
  connectionOn,
  currentLink,
  hasLapsed,
  linkTo,
  replaceLink,
  type ServerRoute,
  transportOf,
} from "./links.ts";
import { mirroredArguments } from "./mirrors.ts";
import { evidentName, hubName } from "./names.ts";
import type { KeptListing } from "./shard.ts";
import { acceptableTool } from "./tool-shape.ts";

/** A row holds 2 MB, and a character up to three bytes. */
const MAX_KEPT = 600_000;

/** A server's tools under their names here. One that cannot be offered is left out. */
export function offeredTools({ client, upstream }: ServerRoute, tools: Tool[]): Tool[] {
  const named = Map.groupBy(tools, ({ name }) => hubName(upstream, name));
  return [...named].flatMap(([name, [tool, ...others]]) => {
    if (!tool || others.some((other) => other.name !== tool.name)) return [];
    const offered = acceptableTool(tool, client.stateless);
    return offered ? [{ ...offered, name }] : [];
  });
}

/** What the agent would get from `tools/list` at `/proxy/<upstream>`. */
export async function fetchServerTools(route: ServerRoute): Promise<Tool[] | Refusal> {
  const wasLinked = currentLink(route) !== undefined;
  const list = async (): Promise<Tool[] | Refusal> => {
    const link = await linkTo(route);
    return isRefusal(link) ? link : fetchTools(transportOf(route), connectionOn(link));
  };
  const tools = await list();
  if (!wasLinked || !isRefusal(tools) || !hasLapsed(tools)) return tools;
  await replaceLink(route, null);
  return list();
}

/** All of a slow server's tools are kept, to be listed in its place. Of the others, only those that a call must look up. */
export function listingToKeep(
  { upstream }: ServerRoute,
  tools: Tool[] | Refusal,
  isSlow: boolean,
): KeptListing {
  const isNeeded = (tool: Tool): boolean =>
    isSlow ||
    !evidentName(upstream, hubName(upstream, tool.name)) ||
    mirroredArguments(tool.inputSchema).length > 0;
  const text = isRefusal(tools) ? null : JSON.stringify(tools.filter(isNeeded));
  return { upstream: upstream.name, isSlow, tools: text && text.length <= MAX_KEPT ? text : null };
}

export function keepListing({ context }: ServerRoute, kept: KeptListing, isNews: boolean): Promise<null> {
  const { caller, snapshot } = context;
  return ask(context, caller.shard, "keepHubListing", {
    ...kept,
    agent: caller.id,
    policy: snapshot.policy.hash,
    isNews,
  });
}

/** The tool that has this name here, if a call needs its definition. The last listing says, or else a new one. */
export async function lookUpTool(route: ServerRoute, name: string): Promise<Tool | undefined | Refusal> {
  const { context, upstream } = route;
  const key = { agent: context.caller.id, policy: context.snapshot.policy.hash, upstream: upstream.name };
  const [kept] = await ask(context, context.caller.shard, "readHubListings", key);
  const among = (tools: Tool[]): Tool | undefined => {
    const [tool, ...others] = tools.filter((one) => hubName(upstream, one.name) === name);
    return others.every((other) => other.name === tool?.name) ? tool : undefined;
  };
  const known = kept?.tools ? among(parseOwnJson<Tool[]>(kept.tools)) : undefined;
  if (known || (kept?.tools && evidentName(upstream, name))) return known && definitionForCall(known);
  const tools = await fetchServerTools(route);
  if (isRefusal(tools)) return tools;
  await keepListing(route, listingToKeep(route, tools, kept?.isSlow ?? false), false);
  const found = among(tools);
  return found && definitionForCall(found);
}

/** A server's own members stay out, since one could be mistaken for a refusal's. */
function definitionForCall({ name, inputSchema = null }: Tool): Tool {
  return { name, inputSchema };
}
