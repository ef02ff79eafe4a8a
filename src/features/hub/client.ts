import { ask, type CallerContext } from "../../kernel/context.ts";
import { hashJson } from "../../kernel/model/hash.ts";
import { newId } from "../../kernel/model/ids.ts";
import { isJsonObject, type Json, type JsonObject, keepMembers } from "../../kernel/model/json/value.ts";
import { isStateless, SESSION_HEADER, VERSION_HEADER } from "../../kernel/model/mcp.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { protocolFault } from "../../kernel/protocols/mcp/faults.ts";
import type { ClientKey, ServerLink } from "./shard.ts";

const MAX_HELLO = 8 * 1024;

/** Whom the hub is talking to. Clients without a session of their own share their agent's links to the servers. */
export interface HubClient {
  key: ClientKey;
  /** Of the request at hand. */
  headers: Headers;
  stateless: boolean;
  hasSession: boolean;
  /** What servers are told of it in `initialize`. */
  hello: JsonObject;
  links: Map<string, ServerLink>;
}

/** Nobody but the agent, or the one session of it, that opened an MCP session can name it. */
function keyOf({ caller, session }: CallerContext, name: string | boolean): ClientKey {
  return { agent: caller.id, id: hashJson([session?.id ?? null, name]) };
}

export async function findHubClient(context: CallerContext, headers: Headers): Promise<HubClient | Refusal> {
  const stateless = isStateless(headers.get(VERSION_HEADER));
  const session = stateless ? null : headers.get(SESSION_HEADER);
  const key = keyOf(context, session ?? stateless);
  const stored = await ask(context, context.caller.shard, "readHubClient", {
    ...key,
    session: context.session?.id,
  });
  if (isRefusal(stored)) return stored;
  if (session !== null && !stored) {
    const detail = "This agent has no such session here. Initialize a new one.";
    return protocolFault("invalidRequest", detail, { code: "forbidden", status: 404 });
  }
  const hello: JsonObject = JSON.parse(stored?.hello ?? "{}");
  return { key, headers, stateless, hasSession: session !== null, hello, links: new Map(stored?.links) };
}

/** Gives the new session's id. Servers hear only of the capabilities whose requests are carried. */
export async function openHubSession(
  context: CallerContext,
  protocolVersion: string,
  { capabilities, clientInfo }: JsonObject,
): Promise<string | Refusal> {
  const given = isJsonObject(capabilities) ? capabilities : {};
  const hello = JSON.stringify({
    protocolVersion,
    capabilities: {
      ...keepMembers(given, (key) => key === "elicitation" || key === "sampling"),
      ...(given.roots && { roots: {} }),
    },
    ...(isJsonObject(clientInfo) && { clientInfo: keepMembers(clientInfo, (key) => key !== "icons") }),
  });
  if (hello.length > MAX_HELLO)
    return refuse("too_large", `The client describes itself in more than ${MAX_HELLO} characters.`);
  const id = newId("mcp");
  await ask(context, context.caller.shard, "addHubClient", { ...keyOf(context, id), hello });
  return id;
}

/** Names one request of one client, as a cancellation does. */
export function hubRequestKey({ key }: HubClient, id: Json | undefined): string {
  return hashJson([key, id ?? null]);
}

/** A result in the form of the client's revision. */
export function resultFor({ stateless }: Pick<HubClient, "stateless">, result: JsonObject): JsonObject {
  if (stateless) return { resultType: "complete", ...result };
  // Only the stateless revision has structured content that is no object.
  return keepMembers(
    result,
    (key) => key !== "resultType" && (key !== "structuredContent" || isJsonObject(result[key])),
  );
}

export function hubAnswer(
  client: Pick<HubClient, "stateless">,
  id: Json | undefined,
  result: JsonObject,
): Response {
  return Response.json(
    { jsonrpc: "2.0", id, result: resultFor(client, result) },
    { headers: { "Cache-Control": "no-store" } },
  );
}
