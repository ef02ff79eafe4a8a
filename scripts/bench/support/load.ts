import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";

export const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
export const median = (values) => quantile(values, 0.5);

export function httpRequest(path, headers, body) {
  const lines = Object.entries({ host: "127.0.0.1", "content-length": Buffer.byteLength(body), ...headers });
  return Buffer.from(
    `POST ${path} HTTP/1.1\r\n${lines.map(([name, value]) => `${name}: ${value}\r\n`).join("")}\r\n${body}`,
  );
}

/** The status, once the text holds a whole reply. */
function statusOf(text) {
  const headEnd = text.indexOf("\r\n\r\n") + 4;
  if (headEnd === 3) return null;
  const length = /^content-length: (\d+)/im.exec(text.slice(0, headEnd))?.[1];
  const isWhole = length ? text.length >= headEnd + Number(length) : text.endsWith("0\r\n\r\n");
  return isWhole ? Number(text.slice(9, 12)) : null;
}

/**
 * Keeps `connections` requests in flight for some seconds, or until `next` has no more. It works on
 * bare sockets, because it shares the cores with what it measures. A status that is not expected ends the run.
 */
export async function load({ port, connections, seconds, next, expected = [200] }) {
  const latencies = [];
  const start = performance.now();
  const drive = () =>
    new Promise((resolve, reject) => {
      const socket = connect({ host: "127.0.0.1", port, noDelay: true }).setEncoding("latin1");
      let [sentAt, reply] = [0, ""];
      function send() {
        const request = performance.now() - start < seconds * 1000 && next();
        if (!request) return resolve(socket.destroy());
        [sentAt, reply] = [performance.now(), ""];
        socket.write(request);
      }
      socket.on("connect", send).on("error", reject);
      socket.on("close", () => reject(new Error("The server closed the connection.")));
      socket.on("data", (chunk) => {
        reply += chunk;
        const status = statusOf(reply);
        if (status === null) return;
        if (!expected.includes(status))
          return reject(new Error(`Unexpected reply:\n${reply.slice(0, 1000)}`));
        latencies.push(performance.now() - sentAt);
        send();
      });
    });
  await Promise.all(Array.from({ length: connections }, drive));
  const calls = latencies.length;
  return {
    calls,
    rate: (calls * 1000) / (performance.now() - start),
    p50: median(latencies),
    p99: quantile(latencies, 0.99),
  };
}

/** An upstream that does as little as it can, and counts. */
export async function startSink(reply = '{"id":"re_1","status":"succeeded"}') {
  const server = createServer((request, response) => {
    request.resume().on("end", () => {
      sink.calls++;
      response.setHeader("content-type", "application/json").end(reply);
    });
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");
  const sink = {
    url: `http://127.0.0.1:${server.address().port}`,
    calls: 0,
    close: () => server.close().closeAllConnections(),
  };
  return sink;
}
