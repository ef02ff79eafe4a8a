import { newId } from "../../model/ids.ts";
import { isJsonObject, type JsonObject } from "../../model/json/value.ts";
import {
  CAPABILITIES_KEY,
  CLIENT_KEY,
  encodeHeader,
  isStateless,
  nameOf,
  POST_HEADERS,
  SESSION_HEADER,
  SESSION_REVISIONS,
  STATELESS_REVISION,
  VERSION_HEADER,
  VERSION_KEY,
} from "../../model/mcp.ts";
import { isRefusal, type Refusal, refuse } from "../../model/refusal.ts";
import { quoted } from "../../model/text.ts";
import { readAnswer } from "./replies.ts";
import { cookiesAfter } from "./seal.ts";
import { isTool, type Tool } from "./tools.ts";

const MAX_PAGES = 100;
const CLIENT = { name: "countersign", version: "1" };

export interface Parcel {
  method: string;
  headers: Record<string, string>;
  body: string;
}

/** Carries one HTTP request to the server's endpoint. */
export type Transport = (parcel: Parcel) => Promise<Response | Refusal>;

/** What every message of one client to one server carries. */
export interface Connection {
  headers: Record<string, string>;
  /** Empty before the stateless revision. */
  meta: JsonObject;
}

export function parcelOf(
  { headers, meta }: Connection,
  { method, params = {}, id }: { method: string; params?: JsonObject; id?: JsonObject[string] },
): Parcel {
  const stateless = isStateless(headers[VERSION_HEADER]);
  const name = nameOf(method, params);
  const mirrors = {
    "mcp-method": method,
    ...(typeof name === "string" && { "mcp-name": encodeHeader(name) }),
  };
  const _meta = stateless ? { ...(isJsonObject(params._meta) && params._meta), ...meta } : params._meta;
  return {
    method: "POST",
    headers: { ...POST_HEADERS, ...headers, ...(stateless && mirrors) },
    body: JSON.stringify({ jsonrpc: "2.0", id, method, params: { ...params, _meta } }),
  };
}

export async function requestResult(
  transport: Transport,
  connection: Connection,
  method: string,
  params: JsonObject = {},
): Promise<{ result: JsonObject; headers: Headers } | Refusal> {
  const id = newId("countersign");
  const reply = await transport(parcelOf(connection, { id, method, params }));
  if (isRefusal(reply)) return reply;
  const answer = await readAnswer(reply, id).catch(() => null);
  if (reply.ok && isJsonObject(answer?.result)) return { result: answer.result, headers: reply.headers };
  const said = isJsonObject(answer?.error)
    ? `the error ${quoted(String(answer.error.message))}`
    : "no result";
  return refuse("unavailable", `The MCP server answered ${method} with HTTP ${reply.status} and ${said}.`, {
    facts: { upstream_status: reply.status },
  });
}

/** `given` replaces parameters of `initialize`. */
async function openSession(transport: Transport, given: JsonObject): Promise<Connection | Refusal> {
  const [protocolVersion = ""] = SESSION_REVISIONS;
  const hello = { protocolVersion, capabilities: {}, clientInfo: CLIENT, ...given };
  const opened = await requestResult(transport, { headers: {}, meta: {} }, "initialize", hello);
  if (isRefusal(opened)) return opened;
  const revision = SESSION_REVISIONS.find((one) => one === opened.result.protocolVersion);
  if (!revision) return refuse("unavailable", "The MCP server speaks no revision that is known here.");
  const session = opened.headers.get(SESSION_HEADER);
  const cookie = cookiesAfter(undefined, opened.headers);
  const headers = {
    [VERSION_HEADER]: revision,
    ...(cookie && { cookie }),
    ...(session && { [SESSION_HEADER]: session }),
  };
  const connection = { headers, meta: {} };
  const reply = await transport(parcelOf(connection, { method: "notifications/initialized" }));
  if (isRefusal(reply)) return reply;
  await reply.body?.cancel();
  return connection;
}

export const STATELESS_CONNECTION: Connection = {
  headers: { [VERSION_HEADER]: STATELESS_REVISION },
  meta: { [VERSION_KEY]: STATELESS_REVISION, [CAPABILITIES_KEY]: {}, [CLIENT_KEY]: CLIENT },
};

/** By default it tries `initialize` first: those revisions need no header that only a tool's schema can name. */
export async function connectMcp(
  transport: Transport,
  { hello = {}, prefersStateless = false }: { hello?: JsonObject; prefersStateless?: boolean } = {},
): Promise<Connection | Refusal> {
  const open = async (stateless: boolean): Promise<Connection | Refusal> => {
    if (!stateless) return openSession(transport, hello);
    const found = await requestResult(transport, STATELESS_CONNECTION, "server/discover");
    return isRefusal(found) ? found : STATELESS_CONNECTION;
  };
  const first = await open(prefersStateless);
  if (!isRefusal(first) || !first.facts?.upstream_status) return first;
  const second = await open(!prefersStateless);
  return isRefusal(second) && !prefersStateless ? first : second;
}

/** False unless the connection has a session that its server still knows. */
export async function isSessionOpen(transport: Transport, connection: Connection): Promise<boolean> {
  return (
    SESSION_HEADER in connection.headers && !isRefusal(await requestResult(transport, connection, "ping"))
  );
}

export async function disconnectMcp(transport: Transport, { headers }: Connection): Promise<void> {
  const reply = headers[SESSION_HEADER] && (await transport({ method: "DELETE", headers, body: "" }));
  if (reply instanceof Response) await reply.body?.cancel();
}

/** Every page of the server's tools. */
export async function fetchTools(transport: Transport, connection: Connection): Promise<Tool[] | Refusal> {
  const tools: Tool[] = [];
  let params: JsonObject = {};
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const page = await requestResult(transport, connection, "tools/list", params);
    if (isRefusal(page)) return page;
    const { tools: listed, nextCursor } = page.result;
    if (!Array.isArray(listed))
      return refuse("unavailable", "The MCP server's tools/list has no list of tools.");
    tools.push(...listed.filter(isTool));
    if (typeof nextCursor !== "string") return tools;
    params = { cursor: nextCursor };
  }
  return refuse("unavailable", `The MCP server lists its tools on more than ${MAX_PAGES} pages.`);
}
