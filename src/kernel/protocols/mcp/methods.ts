import { READ_METHODS, TASK_METHODS } from "../../model/mcp.ts";
import type { Refusal } from "../../model/refusal.ts";
import { quoted } from "../../model/text.ts";
import { protocolFault } from "./faults.ts";
import type { ClientRequest } from "./message.ts";

const JUDGED = ["tools/call", ...READ_METHODS];

/** Handshakes and listings, which need no rule. */
const UNJUDGED = [
  "initialize",
  "server/discover",
  "ping",
  "tools/list",
  "prompts/list",
  "resources/list",
  "resources/templates/list",
  "resources/subscribe",
  "resources/unsubscribe",
  "subscriptions/listen",
  "completion/complete",
  "logging/setLevel",
];

const NOTIFICATIONS = ["initialized", "cancelled", "progress", "roots/list_changed"].map(
  (name) => `notifications/${name}`,
);

export function isJudged(method: string | undefined): boolean {
  return method !== undefined && JUDGED.includes(method);
}

/** A method that is not known here could do anything, and no rule could name it. */
export function methodFault({ id, method }: ClientRequest, stateless: boolean): Refusal | null {
  const isRequest =
    isJudged(method) || UNJUDGED.includes(method) || (stateless && TASK_METHODS.includes(method));
  if (isRequest && id === undefined) return protocolFault("invalidRequest", `${method} needs an id.`);
  if (isRequest || (id === undefined && NOTIFICATIONS.includes(method))) return null;
  // In a session, a 404 would tell the client that the session is over.
  const status = id === undefined ? 400 : stateless ? 404 : 200;
  const detail = `The gateway does not forward the method ${quoted(method)}.`;
  return protocolFault("unknownMethod", detail, { code: "policy_blocked", status });
}
