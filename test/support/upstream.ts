import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";

const ok = (_received, response) => response.setHeader("content-type", "application/json").end('{"ok":true}');

/** A real loopback server that keeps what it received. Assign `respond` to change how it answers. */
export async function startUpstream(respond = ok) {
  const server = createServer(async (request, response) => {
    const body = await buffer(request).catch(() => null);
    if (!body) return;
    const received = {
      method: request.method,
      url: request.url,
      headers: request.headers,
      body,
      text: body.toString(),
    };
    upstream.received.push(received);
    upstream.respond(received, response);
  });
  server.keepAliveTimeout = 600_000;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const upstream = {
    url: `http://127.0.0.1:${server.address().port}`,
    received: [],
    respond,
    reset() {
      upstream.received.length = 0;
      upstream.respond = respond;
    },
    close: () => server.close().closeAllConnections(),
  };
  return upstream;
}
