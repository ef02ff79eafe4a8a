import { once } from "node:events";
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  hostHeaderValidationResponse,
  isLegacyRequest,
  localhostAllowedHostnames,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";

export async function listen(handle) {
  const server = createServer(handle);
  server.keepAliveTimeout = 600_000;
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/mcp`,
    close: () => server.close().closeAllConnections(),
  };
}

/** Keeps each event, so that a client can resume a stream. */
function eventStore() {
  const events = [];
  return {
    storeEvent: async (stream, message) => String(events.push({ stream, message }) - 1),
    async replayEventsAfter(last, { send }) {
      const { stream } = events[last];
      for (const [id, event] of events.entries()) {
        if (id > Number(last) && event.stream === stream) await send(String(id), event.message);
      }
      return stream;
    },
  };
}

/**
 * A server on the official 2.x packages, for both eras at one address: sessions for 2025, and 2026-07-28.
 * It keeps what it received. With `sessions: false` it speaks only 2026-07-28, and with "only" it does not.
 * Assign `around(received, answer, nodeResponse)` to stand between it and its clients.
 */
export async function serveMcp(build, { sessions = true } = {}) {
  const stateless = createMcpHandler(() => build(served), { legacy: "reject" });
  const open = new Map();

  async function inSession(request) {
    const id = request.headers.get("mcp-session-id");
    if (id) return open.get(id)?.handleRequest(request) ?? new Response("No such session.", { status: 404 });
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (session) => void open.set(session, transport),
      onsessionclosed: (session) => void open.delete(session),
      eventStore: eventStore(),
      retryInterval: 100,
    });
    await build(served).connect(transport);
    return transport.handleRequest(request);
  }

  async function fetch(request, response) {
    const text = await request.clone().text();
    const received = {
      method: request.method,
      url: request.url,
      headers: Object.fromEntries(request.headers),
      text,
      message: text ? JSON.parse(text) : null,
    };
    served.received.push(received);
    const rebound = hostHeaderValidationResponse(request, localhostAllowedHostnames());
    if (rebound) return rebound;
    const isInSession = sessions === "only" || (sessions && (await isLegacyRequest(request)));
    const answer = () => (isInSession ? inSession(request) : stateless.fetch(request));
    return served.around ? served.around(received, answer, response) : answer();
  }

  const served = {
    ...(await listen((sent, response) =>
      toNodeHandler({ fetch: (request) => fetch(request, response) })(sent, response),
    )),
    received: [],
    sessions: open,
    notify: stateless.notify,
    /** The messages with that method that have arrived. */
    sent: (method = "tools/call") =>
      served.received.flatMap(({ message }) => (message?.method === method ? [message] : [])),
  };
  return served;
}
