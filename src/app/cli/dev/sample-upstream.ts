import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { PROVIDER_PATH, sampleProvider } from "./sample-provider.ts";

export interface SampleUpstream {
  port: number;
  /** What it has really refunded. */
  refunds: object[];
  close(): void;
}

/** A small payment service that answers only to its own secret, which no agent has. It shares its port with the sample provider. */
export async function startSampleUpstream(secret: string, preferredPort: number): Promise<SampleUpstream> {
  const refunds: object[] = [];

  async function answer(request: IncomingMessage): Promise<[status: number, body: object]> {
    if (request.headers.authorization !== `Bearer ${secret}`)
      return [401, { error: { message: "Wrong key." } }];
    const call = `${request.method} ${request.url}`;
    if (call === "GET /v1/refunds") return [200, { data: refunds }];
    if (call !== "POST /v1/refunds") return [404, { error: { message: "No such route." } }];
    const body = await text(request);
    const isJson = request.headers["content-type"]?.includes("json");
    const { charge, amount } = isJson ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body));
    const refund = { id: `re_${refunds.length + 1}`, charge, amount: Number(amount), status: "succeeded" };
    refunds.push(refund);
    return [200, refund];
  }

  const provider = sampleProvider();
  const server = createServer(async (request, response) => {
    if (request.url?.startsWith(`${PROVIDER_PATH}/`)) return provider(request, response);
    const [status, body] = await answer(request).catch(
      () => [400, { error: { message: "Bad body." } }] as const,
    );
    response.statusCode = status;
    response.setHeader("Content-Type", "application/json").end(`${JSON.stringify(body)}\n`);
  });
  const listen = (port: number): Promise<unknown> => once(server.listen(port, "127.0.0.1"), "listening");
  await listen(preferredPort).catch(() => listen(0));
  const address = server.address();
  return {
    port: typeof address === "object" && address ? address.port : 0,
    refunds,
    close: () => server.close().closeAllConnections(),
  };
}
