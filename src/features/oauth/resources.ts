import type { ControlSnapshot } from "../../kernel/control/snapshot.ts";

const MCP_ENDPOINT = /^(\/gate\/mcp|\/proxy\/([\w-]+))(?:\/mcp)?\/?$/;

export interface McpAddress {
  /** The same for each spelling of one endpoint. */
  path: string;
  /** Absent for `/gate/mcp`, which reaches all of them. */
  upstream: string | undefined;
}

/** The path as it was sent, since that is how a call is routed. */
export function sentPath(url: string, origin: string): string {
  return url.slice(origin.length).split("?", 1)[0] ?? "";
}

/** Null for a path that no policy could make an MCP endpoint. */
export function mcpAddress(sent: string): McpAddress | null {
  const [, path, upstream] = MCP_ENDPOINT.exec(sent) ?? [];
  return path ? { path, upstream } : null;
}

export function servesMcp({ policy }: ControlSnapshot, { upstream }: McpAddress): boolean {
  return upstream === undefined || policy.upstreams.get(upstream)?.settings.protocol === "mcp";
}

/**
 * An RFC 8707 resource in the form that tokens hold, or null if it is not this gateway's.
 * The issuer itself stands for all its MCP endpoints.
 */
export function canonicalResource(issuer: string, resource: string): string | null {
  const url = URL.parse(resource);
  if (!url || url.href !== issuer + url.pathname) return null;
  if (url.pathname === "/") return issuer;
  const address = mcpAddress(url.pathname);
  return address && issuer + address.path;
}
