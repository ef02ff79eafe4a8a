import { env } from "node:process";
import { HOUR } from "../kernel/model/time.ts";
import { errorOf } from "./refusal-error.ts";
import type { ClientOptions } from "./types.ts";

/** A gateway's address, and the key that goes there and nowhere else. */
export class GatewayConnection {
  readonly origin: string;
  readonly timeout: number;
  readonly #key: string;
  readonly #fetch: ClientOptions["fetch"];

  constructor({ url = env.COUNTERSIGN_URL, key = env.COUNTERSIGN_KEY, timeout, fetch }: ClientOptions) {
    if (!url || !key) throw new TypeError("Give url and key, or set COUNTERSIGN_URL and COUNTERSIGN_KEY.");
    this.origin = new URL(url).origin;
    this.timeout = timeout ?? HOUR;
    this.#key = key.trim();
    this.#fetch = fetch;
  }

  baseUrl(upstream: string): string {
    return `${this.origin}/proxy/${upstream}`;
  }

  /** An SDK may have put a key there itself. */
  send(request: Request): Promise<Response> {
    if (!request.headers.has("authorization")) request.headers.set("authorization", `Bearer ${this.#key}`);
    return (this.#fetch ?? fetch)(request);
  }

  call(method: string, path: string, init: RequestInit = {}): Promise<Response> {
    return this.send(new Request(`${this.origin}/gate/v1${path}`, { ...init, method, redirect: "manual" }));
  }

  async api<Reply>(method: string, path: string, init?: RequestInit): Promise<Reply> {
    const reply = await this.call(method, path, init);
    if (!reply.ok) throw await errorOf(reply);
    return reply.json();
  }
}

export function actionPath(id: string): string {
  return `/actions/${encodeURIComponent(id)}`;
}

export function receiptPath(id: string): string {
  return `/receipts/${encodeURIComponent(id)}`;
}
