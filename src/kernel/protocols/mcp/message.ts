import { parseJsonBytes } from "../../model/json/parse.ts";
import { isJsonObject, type Json, type JsonObject } from "../../model/json/value.ts";
import type { RequestId } from "../../model/mcp.ts";
import { isRefusal, type Refusal } from "../../model/refusal.ts";
import { quoted } from "../../model/text.ts";
import { protocolFault } from "./faults.ts";

/** One JSON-RPC message from a client. Without an id it is a notification. */
export interface ClientRequest {
  id?: RequestId;
  method: string;
  params?: JsonObject;
}

/** A client's answer to its server's request, as for elicitation or sampling. */
export interface ClientAnswer {
  id: RequestId;
  method?: undefined;
  result?: Json;
  error?: Json;
}

export type McpMessage = ClientRequest | ClientAnswer;

function isRequestId(id: Json | undefined): id is RequestId {
  return typeof id === "string" || typeof id === "number" || JSON.isRawJSON(id);
}

/** Some servers match keys in any case, so a stray `Method` or `Name` could outvote the one that was judged. */
export function strayMember(object: JsonObject, known: string[]): string | undefined {
  return Object.keys(object).find((key) => !known.includes(key));
}

const invalid = (detail: string): Refusal => protocolFault("invalidRequest", detail);

export function readMessage(body: Uint8Array): McpMessage | Refusal {
  const json = parseJsonBytes(body, "The message");
  if (isRefusal(json)) return protocolFault("parse", json.detail, { code: json.refused });
  const { value } = json;
  if (Array.isArray(value)) return invalid("Batches are not forwarded. Send each message by itself.");
  if (!isJsonObject(value) || value.jsonrpc !== "2.0")
    return invalid("The body is not a JSON-RPC 2.0 message.");
  const { id, method, params, result, error } = value;
  const members = method === undefined ? ["result", "error"] : ["method", "params"];
  const stray = strayMember(value, ["jsonrpc", "id", ...members]);
  if (stray !== undefined) return invalid(`The message may not have the member ${quoted(stray)}.`);
  if (id !== undefined && !isRequestId(id)) return invalid("The message's id must be text or a number.");
  if (method === undefined) {
    const isAnswer = id !== undefined && (result === undefined) !== (error === undefined);
    return isAnswer ? { id, result, error } : invalid("The message has no method, and is no answer either.");
  }
  if (typeof method !== "string") return invalid("The message's method must be text.");
  if (params !== undefined && !isJsonObject(params))
    return invalid("The message's params must be an object.");
  return { id, method, params };
}

/** The gateway's one reading, so that the upstream cannot find another in the client's bytes. */
export function writeMessage(message: McpMessage): Uint8Array {
  return new TextEncoder().encode(JSON.stringify({ jsonrpc: "2.0", ...message }));
}

/** The id to answer under, even of a message that is refused. */
export function idOf(body: Uint8Array): RequestId | null {
  try {
    const { id, method }: JsonObject = JSON.parse(new TextDecoder().decode(body));
    return method !== undefined && isRequestId(id) ? id : null;
  } catch {
    return null;
  }
}
