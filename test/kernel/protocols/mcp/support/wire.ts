export const ACCEPT = { accept: "application/json, text/event-stream" };

export const ENVELOPE = {
  "io.modelcontextprotocol/protocolVersion": "2026-07-28",
  "io.modelcontextprotocol/clientCapabilities": { elicitation: {} },
};

/** The last message of a reply of either type. */
export function messageOf({ text }) {
  return JSON.parse(text.startsWith("{") ? text : [...text.matchAll(/^data: (.+)$/gm)].at(-1)[1]);
}

/** Posts one message, or any text, to an upstream or a path. The reply has the last `message` that came back. */
export async function post(agent, upstream, message, { headers, ...options } = {}) {
  const body = typeof message === "string" ? message : JSON.stringify({ jsonrpc: "2.0", ...message });
  const all = { ...ACCEPT, "content-type": "application/json", ...headers };
  const path = upstream.startsWith("/") ? upstream : `/proxy/${upstream}`;
  const reply = await agent.send(path, { body, headers: all, ...options });
  return Object.defineProperty(reply, "message", { get: () => messageOf(reply) });
}

export const toolCall = (name, given, id = 1) => ({
  id,
  method: "tools/call",
  params: { name, arguments: given },
});

/** A tool call on 2026-07-28. `more` goes into its params. */
export function statelessCall(
  agent,
  upstream,
  name,
  given,
  { id = 1, _meta, headers, signal, ...more } = {},
) {
  const params = { name, arguments: given, _meta: { ...ENVELOPE, ..._meta }, ...more };
  const mirrors = { "mcp-protocol-version": "2026-07-28", "mcp-method": "tools/call", "mcp-name": name };
  return post(
    agent,
    upstream,
    { id, method: "tools/call", params },
    { headers: { ...mirrors, ...headers }, signal },
  );
}

/** Any request on 2026-07-28, from a client that takes tasks. */
export function taskRequest(agent, upstream, method, params) {
  const capabilities = { extensions: { "io.modelcontextprotocol/tasks": {} } };
  const _meta = { ...ENVELOPE, "io.modelcontextprotocol/clientCapabilities": capabilities };
  const name = params.taskId ?? params.name;
  const headers = {
    "mcp-protocol-version": "2026-07-28",
    "mcp-method": method,
    ...(name && { "mcp-name": name }),
  };
  return post(agent, upstream, { id: 1, method, params: { ...params, _meta } }, { headers });
}

/** Opens a session on 2025-11-25, and gives the headers that its requests carry. */
export async function openSession(agent, upstream) {
  const params = {
    protocolVersion: "2025-11-25",
    capabilities: {},
    clientInfo: { name: "test", version: "1" },
  };
  const opened = await post(agent, upstream, { id: 0, method: "initialize", params });
  const headers = {
    "mcp-session-id": opened.headers["mcp-session-id"],
    "mcp-protocol-version": "2025-11-25",
  };
  await post(agent, upstream, { method: "notifications/initialized" }, { headers });
  return headers;
}
