import type { Call } from "../../kernel/call.ts";
import type { CallerContext } from "../../kernel/context.ts";
import type { Refusal } from "../../kernel/model/refusal.ts";
import { quoted } from "../../kernel/model/text.ts";
import { protocolFault } from "../../kernel/protocols/mcp/faults.ts";
import type { ClientRequest } from "../../kernel/protocols/mcp/message.ts";
import type { RpcAsker } from "../../kernel/protocols/mcp/refusal-reply.ts";
import type { HubClient } from "./client.ts";

/** One request or notification to the hub. */
export interface HubMessage {
  context: CallerContext;
  client: HubClient;
  message: ClientRequest;
  /** How a refusal of it is worded. */
  rpc: RpcAsker;
}

/** A tool call that has found its upstream, and is ready for the pipeline. */
export interface RoutedCall {
  call: Call;
  /** Turns the upstream's reply into the client's. `ended` is set where that goes on streaming. */
  deliver(reply: Response): Promise<{ reply: Response | Refusal; ended?: Promise<void> }>;
  /** Tells the server that the client has cancelled, where hanging up would not. */
  cancel?(): Promise<unknown>;
  /** Whether the call did not run because its server had forgotten the session. The next one gets a new session. */
  metLapsedSession?(outcome: Response | Refusal): Promise<boolean>;
}

export function unknownTool(name: unknown): Refusal {
  const detail = `There is no tool ${quoted(String(name))} here. List the tools again.`;
  return protocolFault("invalidParams", detail, { code: "policy_blocked", status: 200 });
}
