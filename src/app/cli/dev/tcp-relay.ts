import { once } from "node:events";
import { createServer, Socket } from "node:net";
import { type SecureContext, TLSSocket } from "node:tls";
import { RequestLines } from "./request-lines.ts";

/** A close this soon after a request is a client that has finished sending, and still listens. */
const HALF_CLOSE_WITHIN = 50;
const HALF_CLOSE_GRACE = 1000;

/** The first byte of a TLS connection. */
const HANDSHAKE = 0x16;
const USE_HTTPS =
  "HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\nThis gateway takes only HTTPS from other machines.\n";

/** workerd answers a body that it refuses and closes at once. A write that then fails must not discard the answer. */
class WorkerSocket extends Socket {
  override _write(chunk: Uint8Array, encoding: BufferEncoding, done: () => void): void {
    super._write(chunk, encoding, () => done());
  }

  override _writev(chunks: { chunk: Uint8Array; encoding: BufferEncoding }[], done: () => void): void {
    super._writev?.(chunks, () => done());
  }
}

export interface TcpRelay {
  port: number;
  close(): void;
}

export interface Listener {
  host: string;
  port: number;
  /** With it the port takes HTTPS, and plain HTTP only from this machine. */
  tls?: SecureContext;
}

/**
 * Local workerd notices a client's reset but not its orderly close, and would run a held call for
 * a client that has given up. So a close becomes a reset.
 */
function relay(client: Socket, requests: RequestLines, workerPort: number): void {
  const worker = new WorkerSocket().connect(workerPort, "127.0.0.1").setNoDelay();
  let lastSentAt = 0;
  client.pipe(requests).pipe(worker, { end: false });
  worker.pipe(client);
  client.on("data", () => {
    lastSentAt = performance.now();
  });
  client.on("end", () => {
    if (performance.now() - lastSentAt < HALF_CLOSE_WITHIN)
      client.setTimeout(HALF_CLOSE_GRACE, () => client.destroy());
    else client.destroy();
  });
  client.on("close", () => {
    if (!worker.destroyed) worker.resetAndDestroy();
  });
  client.on("error", () => client.destroy());
  // Ended, not destroyed: a refusal that was sent before the reset must still reach the client.
  worker.on("close", () => client.unpipe(requests).resume().end());
  worker.on("error", () => worker.destroy());
}

function isFromThisMachine({ remoteAddress = "", localAddress }: Socket): boolean {
  return remoteAddress === localAddress || /^(::ffff:)?127\./.test(remoteAddress);
}

function relayEither(client: Socket, secureContext: SecureContext, workerPort: number): void {
  client.once("readable", () => {
    const first: Buffer | null = client.read();
    if (!first) return void client.destroy();
    client.unshift(first);
    if (first[0] === HANDSHAKE)
      relay(new TLSSocket(client, { isServer: true, secureContext }), new RequestLines("https"), workerPort);
    else if (isFromThisMachine(client)) relay(client, new RequestLines("http"), workerPort);
    else client.resume().end(USE_HTTPS);
  });
}

/** Relays bytes to workerd's socket. Only the request lines are changed. */
export async function openTcpRelay({ host, port, tls }: Listener, workerPort: number): Promise<TcpRelay> {
  const clients = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    clients.add(client);
    client.on("close", () => clients.delete(client)).on("error", () => client.destroy());
    if (tls) relayEither(client, tls, workerPort);
    else relay(client, new RequestLines(), workerPort);
  });
  await once(server.listen(port, host), "listening");
  const address = server.address();
  return {
    port: typeof address === "object" && address ? address.port : port,
    close() {
      server.close();
      for (const client of clients) client.destroy();
    },
  };
}
