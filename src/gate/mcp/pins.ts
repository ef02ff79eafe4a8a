import { canonicalJson } from "../../core/json/canonical.ts";
import { type Connection, fetchTools } from "../../core/mcp/client.ts";
import { definitionOf, pinOf, type Tool } from "../../core/mcp/tools.ts";
import { isRefusal, type Refusal, refuse } from "../../core/refusal.ts";
import { protocolFault } from "../../protocols/mcp/faults.ts";
import type { McpUpstream } from "../../protocols/mcp/request.ts";
import type { Sighting } from "../../state/control/mcp/changes.ts";
import { findPin, isNews, type Pin } from "../../state/control/mcp/pins.ts";
import { askControl } from "../../state/links.ts";
import type { DirectoryCache } from "../site.ts";
import type { Visit } from "../visit.ts";
import { transportTo } from "./upstream.ts";

const MAX_KEPT_DEFINITION = 128 * 1024;

/** When this isolate last saw each pinned tool unchanged. */
const matches = new WeakMap<DirectoryCache, Map<string, { pin: Pin; at: number }>>();

function changedRefusal(operation: string): Refusal {
  return refuse(
    "policy_blocked",
    `The server has changed its definition of ${operation}, which is pinned. It is blocked until an admin accepts the change: countersign pins show ${operation}`,
  );
}

/** Refuses a tool that is known to have changed. It asks nobody. */
export function changedPinFault({ directory }: Visit, operation: string): Refusal | null {
  return findPin(directory, operation)?.changed ? changedRefusal(operation) : null;
}

/** Compares listed tools with their pins and tells Control what is new. Gives the names of those to withhold. */
export async function changedTools(visit: Visit, upstream: McpUpstream, tools: Tool[]): Promise<Set<string>> {
  const now = visit.clock.now();
  const pinned = tools.flatMap((tool) => {
    const pin = findPin(visit.directory, `${upstream.name}.${tool.name}`);
    return pin ? [{ tool, pin, hash: pinOf(tool) }] : [];
  });
  const changed = new Set(
    pinned.filter(({ pin, hash }) => pin.changed || hash !== pin.accepted).map(({ tool }) => tool.name),
  );
  const matched = matches.get(visit.cache) ?? new Map();
  matches.set(visit.cache, matched);
  const news: Sighting[] = [];
  for (const { tool, pin, hash } of pinned) {
    const { operation } = pin;
    if (changed.has(tool.name)) matched.delete(operation);
    else matched.set(operation, { pin, at: now });
    if (!isNews(pin, hash, now)) continue;
    const text = canonicalJson(definitionOf(tool));
    news.push({ operation, hash, text: text.length > MAX_KEPT_DEFINITION ? null : text });
  }
  if (news.length > 0) await askControl(visit.links, "notePins", { actor: null, input: news });
  return changed;
}

/** A client may never list the tools again, so a call to a pinned one looks for itself now and then. */
export function isPinDue(
  { directory, cache, clock }: Visit,
  upstream: McpUpstream,
  operation: string,
): boolean {
  const pin = findPin(directory, operation);
  if (!pin) return false;
  const last = matches.get(cache)?.get(operation);
  const isCurrent = last?.pin.accepted === pin.accepted && last.pin.acceptedEpoch === pin.acceptedEpoch;
  return !isCurrent || clock.now() >= last.at + upstream.settings.recheck_pins;
}

/** Lists the tools over the call's own connection, since a server may show each client other ones. */
export async function recheckPin(
  visit: Visit,
  upstream: McpUpstream,
  connection: Connection,
  operation: string,
): Promise<Refusal | null> {
  const tools = await fetchTools(transportTo(visit, upstream), connection);
  if (isRefusal(tools)) {
    const detail = `The pin of ${operation} could not be checked. ${tools.detail}`;
    // The client must get this status too, to know that its session is over.
    const isOver = tools.facts?.upstream_status === 404;
    return isOver ? protocolFault("invalidRequest", detail, { status: 404 }) : refuse("unavailable", detail);
  }
  const name = operation.slice(upstream.name.length + 1);
  if ((await changedTools(visit, upstream, tools)).has(name)) return changedRefusal(operation);
  return tools.some((tool) => tool.name === name)
    ? null
    : refuse("policy_blocked", `${operation} is pinned, and the server does not list it.`);
}
