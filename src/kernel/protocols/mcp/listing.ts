import type { CallerContext } from "../../context.ts";
import { agentOf } from "../../decide.ts";
import { killFault } from "../../kill-checks.ts";
import type { Json } from "../../model/json/value.ts";
import type { Upstream } from "../../model/policy/upstream.ts";
import { isRefusal, type Refusal } from "../../model/refusal.ts";
import { connectMcp, disconnectMcp, fetchTools } from "./client.ts";
import { isMcp, type McpUpstream } from "./request.ts";
import { isTool, type Tool } from "./tools.ts";
import { protocolSubject, transportTo } from "./transport.ts";
import { canEverCall } from "./visibility.ts";

/** Those of a server's tools that the calling agent may be shown. */
export async function shownTools(
  context: CallerContext,
  upstream: McpUpstream,
  listed: Json[],
): Promise<Tool[]> {
  const tools = listed.filter(isTool);
  const withheld = await Promise.all(
    context.toolGuards.map((guard) => guard.withheld(context, upstream, tools)),
  );
  const agent = agentOf(context.caller);
  // A client checks a result against the tool's schema, which a hidden member may no longer fit.
  const shown = tools.map(
    ({ outputSchema, ...tool }): Tool =>
      outputSchema === undefined || upstream.operations.get(tool.name)?.hide.length
        ? tool
        : { ...tool, outputSchema },
  );
  return shown.filter(
    ({ name }) =>
      !withheld.some((names) => names.has(name)) &&
      canEverCall(context.snapshot.policy, upstream, agent, name),
  );
}

/** What the agent would get from `tools/list`, over a connection of the gateway's own. */
export async function listTools(context: CallerContext, upstream: Upstream): Promise<Tool[] | Refusal> {
  if (!isMcp(upstream)) return [];
  const transport = transportTo(context, upstream);
  const connection =
    (await killFault(context, upstream.name, [protocolSubject(upstream)])) ?? (await connectMcp(transport));
  if (isRefusal(connection)) return connection;
  const tools = await fetchTools(transport, connection);
  context.waitUntil(disconnectMcp(transport, connection));
  return isRefusal(tools) ? tools : shownTools(context, upstream, tools);
}
