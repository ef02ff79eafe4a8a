import type { CallerContext } from "../../kernel/context.ts";
import type { ToolGuard } from "../../kernel/feature.ts";
import { canonicalJson } from "../../kernel/model/json/canonical.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { protocolFault } from "../../kernel/protocols/mcp/faults.ts";
import type { McpUpstream } from "../../kernel/protocols/mcp/request.ts";
import { definitionOf, pinOf, type Tool } from "../../kernel/protocols/mcp/tools.ts";
import { askControl } from "../../kernel/runtime/stubs.ts";
import type { ListedTool } from "./control/changes.ts";
import { findPin, isUnreported, type Pin } from "./pin.ts";

const MAX_KEPT_DEFINITION = 128 * 1024;

/** When this isolate last saw each pinned tool unchanged. */
type Matches = Map<string, { pin: Pin; at: number }>;

function changedRefusal(operation: string): Refusal {
  return refuse(
    "policy_blocked",
    `The server has changed its definition of ${operation}, which is pinned. It is blocked until an admin accepts the change: countersign pins show ${operation}`,
  );
}

/** Compares listed tools with their pins and tells Control what is new. Gives the names of those to withhold. */
async function changedTools(
  matched: Matches,
  context: CallerContext,
  upstream: McpUpstream,
  tools: Tool[],
): Promise<Set<string>> {
  const now = context.clock.now();
  const pinned = tools.flatMap((tool) => {
    const pin = findPin(context.snapshot, `${upstream.name}.${tool.name}`);
    return pin ? [{ tool, pin, hash: pinOf(tool) }] : [];
  });
  const changed = new Set(
    pinned.filter(({ pin, hash }) => pin.changed || hash !== pin.accepted).map(({ tool }) => tool.name),
  );
  const news: ListedTool[] = [];
  for (const { tool, pin, hash } of pinned) {
    const { operation } = pin;
    if (changed.has(tool.name)) matched.delete(operation);
    else matched.set(operation, { pin, at: now });
    if (!isUnreported(pin, hash, now)) continue;
    const text = canonicalJson(definitionOf(tool));
    news.push({ operation, hash, text: text.length > MAX_KEPT_DEFINITION ? null : text });
  }
  if (news.length > 0) {
    await askControl(context.stubs, "notePins", { actor: null, input: news });
    // A report that blocks nothing makes no snapshot stale, so this isolate would report it again at every listing.
    await context.cache.reload();
  }
  return changed;
}

export function pinGuard(): ToolGuard {
  const matched: Matches = new Map();
  return {
    refusalOf: ({ snapshot }, operation) =>
      findPin(snapshot, operation)?.changed ? changedRefusal(operation) : null,

    withheld: (context, upstream, tools) => changedTools(matched, context, upstream, tools),

    // A client may never list the tools again, so calls to a pinned tool recheck its definition periodically.
    isDue({ snapshot, clock }, upstream, operation) {
      const pin = findPin(snapshot, operation);
      if (!pin) return false;
      const last = matched.get(operation);
      const isCurrent =
        last?.pin.accepted === pin.accepted &&
        last.pin.source === pin.source &&
        last.pin.acceptedEpoch === pin.acceptedEpoch;
      return !isCurrent || clock.now() >= last.at + upstream.settings.recheck_pins;
    },

    async recheck(context, upstream, operation, tools) {
      if (isRefusal(tools)) {
        const detail = `The pin of ${operation} could not be checked. ${tools.detail}`;
        // The client must get this status too, to know that its session is over.
        const isOver = tools.facts?.upstream_status === 404;
        return isOver
          ? protocolFault("invalidRequest", detail, { status: 404 })
          : refuse("unavailable", detail);
      }
      const name = operation.slice(upstream.name.length + 1);
      if ((await changedTools(matched, context, upstream, tools)).has(name)) return changedRefusal(operation);
      return tools.some((tool) => tool.name === name)
        ? null
        : refuse("policy_blocked", `${operation} is pinned, and the server does not list it.`);
    },
  };
}
