import type { JsonObject } from "../../model/json/value.ts";
import { isRefusal } from "../../model/refusal.ts";
import { type Connection, connectMcp, requestResult, type Transport } from "./client.ts";

const MAX_CONNECTIONS = 1000;

/** The gateway's own connections for look-ups, kept so that each costs one request and not a handshake too. */
export class KeptConnections {
  readonly #connections = new Map<string, Connection>();

  /** For a read: if a kept connection fails, it is sent again on a new one. `key` names the agent and the server. */
  async request(
    transport: Transport,
    key: string,
    method: string,
    params: JsonObject,
  ): ReturnType<typeof requestResult> {
    const kept = this.#connections.get(key);
    const answer = kept && (await requestResult(transport, kept, method, params));
    const hasLapsed = isRefusal(answer) && [400, 404].includes(Number(answer.facts?.upstream_status));
    if (answer && !hasLapsed) return answer;
    this.#connections.delete(key);
    const connection = await connectMcp(transport);
    if (isRefusal(connection)) return connection;
    if (this.#connections.size >= MAX_CONNECTIONS) this.#connections.clear();
    this.#connections.set(key, connection);
    return requestResult(transport, connection, method, params);
  }
}
