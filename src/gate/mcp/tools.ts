import type { Json } from "../../core/json/value.ts";
import { connect, disconnect, fetchTools } from "../../core/mcp/client.ts";
import { isTool, type Tool } from "../../core/mcp/tools.ts";
import type { Upstream } from "../../core/policy/upstream.ts";
import { isRefusal, type Refusal } from "../../core/refusal.ts";
import { isMcp, type McpUpstream } from "../../protocols/mcp/request.ts";
import { canEverCall } from "../../protocols/mcp/visibility.ts";
import { agentOf } from "../judge.ts";
import type { Visit } from "../visit.ts";
import { changedTools } from "./pins.ts";
import { killFault, protocolSubject, transportTo } from "./upstream.ts";

/** Those of a server's tools that the visit's agent may be shown. */
export async function shownTools(visit: Visit, upstream: McpUpstream, listed: Json[]): Promise<Tool[]> {
  const tools = listed.filter(isTool);
  const changed = await changedTools(visit, upstream, tools);
  const agent = agentOf(visit.caller);
  return tools.filter(
    ({ name }) => !changed.has(name) && canEverCall(visit.directory.policy, upstream, agent, name),
  );
}

/** What the agent would get from `tools/list`, over a connection of the gateway's own. */
export async function listTools(visit: Visit, upstream: Upstream): Promise<Tool[] | Refusal> {
  if (!isMcp(upstream)) return [];
  const transport = transportTo(visit, upstream);
  const connection =
    (await killFault(visit, upstream, [protocolSubject(upstream)])) ?? (await connect(transport));
  if (isRefusal(connection)) return connection;
  const tools = await fetchTools(transport, connection);
  visit.waitUntil(disconnect(transport, connection));
  return isRefusal(tools) ? tools : shownTools(visit, upstream, tools);
}
