import { type Refusal, refuse } from "../../core/refusal.ts";
import type { Proxied } from "../proxy.ts";
import { recordRefusal } from "../refusals.ts";
import type { Visit } from "../visit.ts";

export function proxyMcp(visit: Visit, _proxied: Proxied): Promise<Response | Refusal> {
  return recordRefusal(visit, refuse("policy_blocked", "MCP calls are not forwarded."));
}
