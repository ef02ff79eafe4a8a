import { request } from "node:http";
import { buffer } from "node:stream/consumers";

/** Sends the path and headers exactly as given, which `fetch` would not. */
export function rawRequest(origin, path, { method = "GET", headers = {}, body, signal } = {}) {
  const length =
    body === undefined || headers["transfer-encoding"] ? {} : { "content-length": Buffer.byteLength(body) };
  return new Promise((resolve, reject) => {
    const options = { path, method, headers: { ...length, ...headers }, signal, agent: false };
    const sent = request(origin, options, (response) => {
      buffer(response).then((bytes) => {
        const text = bytes.toString();
        resolve({
          status: response.statusCode,
          headers: response.headers,
          refusal: response.headers["countersign-refusal"],
          receiptId: response.headers["countersign-receipt"],
          bytes,
          text,
          get json() {
            return JSON.parse(text);
          },
        });
      }, reject);
    });
    sent.on("error", reject).end(body);
  });
}

/** One principal's view of a gateway. `gateway.url` is read each time, as a restart changes it. */
export function callerOf(gateway, { id, key, key_id }) {
  const caller = {
    id,
    key,
    keyId: key_id,
    /** Any path. `json` is a body to serialise; with a body the method defaults to POST. */
    send(path, { json, headers, ...options } = {}) {
      const body = json === undefined ? options.body : JSON.stringify(json);
      const type = json === undefined ? {} : { "content-type": "application/json" };
      const method = options.method ?? (body === undefined ? "GET" : "POST");
      return rawRequest(gateway.url, path, {
        ...options,
        method,
        body,
        headers: { authorization: `Bearer ${key}`, ...type, ...headers },
      });
    },
    api: (method, path, json, headers) => caller.send(`/gate/v1${path}`, { method, json, headers }),
    /** An API call that must succeed. Gives its JSON. */
    async must(method, path, json, headers) {
      const reply = await caller.api(method, path, json, headers);
      if (reply.status !== 200) throw new Error(`${method} ${path} answered ${reply.status}: ${reply.text}`);
      return reply.json;
    },
    action: (actionId) => caller.must("GET", `/actions/${actionId}`),
    receipt: (receiptId) => caller.must("GET", `/receipts/${receiptId}`),
    /** Reads the action, then approves or denies what it read. */
    async rule(word, actionId, comment) {
      const { action_hash } = await caller.action(actionId);
      return caller.api("POST", `/actions/${actionId}/${word}`, { action_hash, comment });
    },
    approve: (actionId, comment) => caller.rule("approve", actionId, comment),
    deny: (actionId, comment) => caller.rule("deny", actionId, comment),
  };
  return caller;
}
