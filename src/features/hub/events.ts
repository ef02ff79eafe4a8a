import type { JsonObject } from "../../kernel/model/json/value.ts";

/** An event stream to a client. Its events have no ids, so no client tries to resume it. */
export class HubEvents {
  readonly response: Response;
  readonly #writer: WritableStreamDefaultWriter;
  readonly #closing = new AbortController();
  /** Fires once it is closed, or its client has gone. */
  readonly closed: AbortSignal;

  constructor(clientLeft: AbortSignal) {
    const { readable, writable } = new IdentityTransformStream();
    const headers = {
      "Content-Type": "text/event-stream",
      "Cache-Control": "no-store",
      "X-Accel-Buffering": "no",
    };
    this.response = new Response(readable, { headers });
    this.#writer = writable.getWriter();
    this.closed = AbortSignal.any([clientLeft, this.#closing.signal]);
    this.closed.addEventListener("abort", () => void this.#writer.close().catch(() => {}));
  }

  send(message: JsonObject): Promise<void> {
    return this.#write(`event: message\ndata: ${JSON.stringify({ jsonrpc: "2.0", ...message })}\n\n`);
  }

  /** Sends the headers at once, and keeps proxies from taking the stream for idle. */
  keepAlive(): Promise<void> {
    return this.#write(":\n\n");
  }

  close(): void {
    this.#closing.abort();
  }

  /** A write to a client that has gone may never settle. */
  async #write(text: string): Promise<void> {
    if (this.closed.aborted) return;
    const { promise, resolve } = Promise.withResolvers<unknown>();
    this.closed.addEventListener("abort", resolve);
    this.#writer.write(new TextEncoder().encode(text)).then(resolve, () => this.close());
    await promise;
    this.closed.removeEventListener("abort", resolve);
  }
}
