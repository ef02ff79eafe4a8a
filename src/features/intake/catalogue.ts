import type { CallerContext } from "../../kernel/context.ts";
import { agentOf } from "../../kernel/decide.ts";
import { httpOperation } from "../../kernel/model/policy/destination.ts";
import { couldUse } from "../../kernel/model/policy/foresee.ts";
import type { Upstream } from "../../kernel/model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { operationOf } from "../../kernel/protocols/mcp/describe.ts";
import { listTools } from "../../kernel/protocols/mcp/listing.ts";
import { httpTemplates, type Template, toolTemplate } from "./template.ts";

async function templatesOf(
  context: CallerContext,
  upstream: Upstream,
  only?: string,
): Promise<Template[] | Refusal> {
  const { policy } = context.snapshot;
  if (upstream.settings.protocol === "http") return httpTemplates(policy, upstream, only);
  const tools = await listTools(context, upstream);
  if (isRefusal(tools)) return tools;
  return tools.flatMap((tool) => {
    const operation = operationOf(upstream, tool.name);
    return only && operation.name !== only ? [] : [toolTemplate(policy, upstream, operation, tool)];
  });
}

export function isUsable({ snapshot, caller }: CallerContext, { upstream, operation }: Template): boolean {
  return upstream.settings.mode === "observe" || couldUse(snapshot.policy, operation, agentOf(caller));
}

/** What this agent could use. An MCP server that does not answer is left out, so that it cannot stop the rest. */
export async function usableTemplates(context: CallerContext): Promise<Template[]> {
  const upstreams = [...context.snapshot.policy.upstreams.values()];
  const found = await Promise.all(upstreams.map((upstream) => templatesOf(context, upstream)));
  return found.flatMap((some) => (isRefusal(some) ? [] : some)).filter((one) => isUsable(context, one));
}

export async function findTemplate(
  context: CallerContext,
  name: string,
): Promise<Template | Refusal | undefined> {
  const upstream = context.snapshot.policy.upstreams.get(name.split(".")[0] ?? "");
  if (upstream && httpOperation(upstream, name)?.opaque_body)
    return refuse("bad_request", `${name} takes a file's content, which intake cannot build. Use /actions.`);
  const found = upstream ? await templatesOf(context, upstream, name) : [];
  return isRefusal(found) ? found : found[0];
}
