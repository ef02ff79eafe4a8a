import { once } from "node:events";
import { createServer, Socket } from "node:net";

/** A close this soon after a request is a client that has finished sending, and still listens. */
const HALF_CLOSE_WITHIN = 50;
const HALF_CLOSE_GRACE = 1000;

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

/**
 * Relays bytes to workerd's socket, unread and unchanged. Local workerd notices a client's reset but
 * not its orderly close, and would run a held call for a client that has given up. So a close becomes a reset.
 */
export async function openTcpRelay(port: number, workerPort: number): Promise<TcpRelay> {
  const clients = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const worker = new WorkerSocket().connect(workerPort, "127.0.0.1").setNoDelay();
    let lastSentAt = 0;
    clients.add(client);
    client.pipe(worker, { end: false });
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
      clients.delete(client);
      if (!worker.destroyed) worker.resetAndDestroy();
    });
    client.on("error", () => client.destroy());
    // Ended, not destroyed: a refusal that was sent before the reset must still reach the client.
    worker.on("close", () => client.unpipe(worker).resume().end());
    worker.on("error", () => worker.destroy());
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const address = server.address();
  return {
    port: typeof address === "object" && address ? address.port : port,
    close() {
      server.close();
      for (const client of clients) client.destroy();
    },
  };
}
