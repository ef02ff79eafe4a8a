import { httpOperation } from "../core/policy/destination.ts";
import { couldUse } from "../core/policy/foresee.ts";
import type { Upstream } from "../core/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../core/refusal.ts";
import { agentOf } from "../gate/judge.ts";
import { listTools } from "../gate/mcp/tools.ts";
import type { Visit } from "../gate/visit.ts";
import { operationOf } from "../protocols/mcp/describe.ts";
import { httpTemplates, type Template, toolTemplate } from "./template.ts";

async function templatesOf(visit: Visit, upstream: Upstream, only?: string): Promise<Template[] | Refusal> {
  const { policy } = visit.directory;
  if (upstream.settings.protocol === "http") return httpTemplates(policy, upstream, only);
  const tools = await listTools(visit, upstream);
  if (isRefusal(tools)) return tools;
  return tools.flatMap((tool) => {
    const operation = operationOf(upstream, tool.name);
    return only && operation.name !== only ? [] : [toolTemplate(policy, upstream, operation, tool)];
  });
}

export function isUsable({ directory, caller }: Visit, { upstream, operation }: Template): boolean {
  return upstream.settings.mode === "observe" || couldUse(directory.policy, operation, agentOf(caller));
}

/** What this agent could use. An MCP server that does not answer is left out, so that it cannot stop the rest. */
export async function usableTemplates(visit: Visit): Promise<Template[]> {
  const upstreams = [...visit.directory.policy.upstreams.values()];
  const found = await Promise.all(upstreams.map((upstream) => templatesOf(visit, upstream)));
  return found.flatMap((some) => (isRefusal(some) ? [] : some)).filter((one) => isUsable(visit, one));
}

export async function findTemplate(visit: Visit, name: string): Promise<Template | Refusal | undefined> {
  const upstream = visit.directory.policy.upstreams.get(name.split(".")[0] ?? "");
  if (upstream && httpOperation(upstream, name)?.opaque_body)
    return refuse("bad_request", `${name} takes a file's content, which intake cannot build. Use /actions.`);
  const found = upstream ? await templatesOf(visit, upstream, name) : [];
  return isRefusal(found) ? found : found[0];
}
