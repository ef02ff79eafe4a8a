import type { Policy } from "../../kernel/model/policy/policy.ts";
import type { Upstream } from "../../kernel/model/policy/upstream.ts";

/** What a policy says of a pinned tool. */
export interface DeclaredPin {
  operation: string;
  source: string;
  declared: string;
}

function pinOn({ name, baseUrl, settings }: Upstream, tool: string): DeclaredPin | null {
  const declared = settings.protocol === "mcp" && settings.operations[tool]?.pin;
  return declared ? { operation: `${name}.${tool}`, source: `${baseUrl} ${tool}`, declared } : null;
}

export function declaredPin({ upstreams }: Policy, operation: string): DeclaredPin | null {
  const dot = operation.indexOf(".");
  const upstream = upstreams.get(operation.slice(0, dot));
  return upstream ? pinOn(upstream, operation.slice(dot + 1)) : null;
}

function notesOn(old: Upstream, tool: string, before: Policy, after: Policy): string[] {
  const was = pinOn(old, tool);
  if (!was) return [];
  return [...after.upstreams.values()].flatMap((now) => {
    const pin = pinOn(now, tool);
    const afresh = `${now.name}.${tool} starts afresh: what was accepted or blocked for ${was.operation} does not carry over`;
    // Another upstream that was there already has a history of its own.
    const earlier = before.upstreams.get(now.name);
    if (now.settings.protocol !== "mcp" || (earlier !== old && earlier?.baseUrl === now.baseUrl)) return [];
    if (earlier !== old && now.baseUrl !== old.baseUrl)
      return pin?.declared === was.declared && !earlier ? `${afresh} to another name and URL.` : [];
    if (!pin)
      return `${now.name}.${tool} is not pinned, as ${was.operation} was. No change to it will block it.`;
    return pin.declared === was.declared ? [] : `${afresh} to another pin.`;
  });
}

/** Each way in which a policy reaches a tool that was pinned without that pin's history. */
export function pinNotes(before: Policy, after: Policy): string[] {
  return [...before.upstreams.values()].flatMap((old) =>
    [...old.operations.keys()].flatMap((tool) => notesOn(old, tool, before, after)),
  );
}
