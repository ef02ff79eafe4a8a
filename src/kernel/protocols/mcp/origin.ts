import type { Refusal } from "../../model/refusal.ts";
import { quoted } from "../../model/text.ts";
import { protocolFault } from "./faults.ts";
import type { McpUpstream } from "./request.ts";

const LOOPBACK = /^https?:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/;

/** Equal to the gateway's own is not enough: a page that rebinds its name to a local gateway is that too. */
export function acceptsOrigin(listed: string[], origin: string, own: string): boolean {
  return listed.includes(origin) || (LOOPBACK.test(origin) && LOOPBACK.test(own));
}

export function originFault(upstream: McpUpstream, origin: string | null, own: string): Refusal | null {
  if (origin === null || acceptsOrigin(upstream.settings.origins, origin, own)) return null;
  const detail = `The Origin ${quoted(origin)} is not listed under upstreams.${upstream.name}.origins.`;
  return protocolFault("invalidRequest", detail, { code: "forbidden" });
}
