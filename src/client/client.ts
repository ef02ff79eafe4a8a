import { Buffer } from "node:buffer";
import { env } from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { HOUR, SECOND } from "../kernel/model/time.ts";
import { CountersignError, errorOf } from "./refusal-error.ts";
import type {
  Action,
  ClientOptions,
  ProposalOptions,
  ProposedRequest,
  Receipt,
  WaitOptions,
} from "./types.ts";

export type * from "./types.ts";
export { CountersignError };

/** Under the gateway's own limit, and under the 60 s at which proxies give up. */
const LONGEST_HOLD_SECONDS = 40;
const REDIRECTS = [301, 302, 303, 307, 308];

function encodeRequest({ json, body, query = "", headers, ...place }: ProposedRequest): object {
  if (json !== undefined && body !== undefined) throw new TypeError("Give body or json, not both.");
  const sent = new Headers(headers);
  if (json !== undefined && !sent.has("content-type")) sent.set("content-type", "application/json");
  const content = json === undefined ? body : JSON.stringify(json);
  return {
    ...place,
    query: typeof query === "string" ? query : new URLSearchParams(query).toString(),
    headers: Object.fromEntries(sent),
    ...(content instanceof Uint8Array
      ? { body_base64: Buffer.from(content).toString("base64") }
      : { body: content }),
  };
}

/** An agent's view of a gateway. */
export class Countersign {
  readonly #origin: string;
  readonly #key: string;
  readonly #options: ClientOptions;

  constructor(options: ClientOptions = {}) {
    const { url = env.COUNTERSIGN_URL, key = env.COUNTERSIGN_KEY } = options;
    if (!url || !key) throw new TypeError("Give url and key, or set COUNTERSIGN_URL and COUNTERSIGN_KEY.");
    this.#origin = new URL(url).origin;
    this.#key = key.trim();
    this.#options = options;
  }

  /** The base URL to give an upstream's SDK. */
  baseUrl(upstream: string): string {
    return `${this.#origin}/proxy/${upstream}`;
  }

  /**
   * Like the global one, but a call that needs approval waits for it and is then sent again. A refusal
   * is returned and not thrown, so that an SDK raises it as its own error.
   */
  readonly fetch = async (input: string | URL | Request, init?: RequestInit): Promise<Response> => {
    const asked = new Request(typeof input === "string" ? new URL(input, this.#origin) : input, init);
    const url = this.#routed(asked.url);
    const { method, signal, redirect } = asked;
    const headers = new Headers(asked.headers);
    if (!headers.has("authorization")) headers.set("authorization", `Bearer ${this.#key}`);
    // Read once, so that the repeat has the same bytes even if the body was a stream.
    const body = asked.body && (await asked.arrayBuffer());
    const first = await this.#send(new Request(url, { method, headers, body, signal, redirect }));
    const id = first.headers.get("countersign-action");
    if (!id || first.headers.get("countersign-refusal") !== "approval_pending") return first;

    await first.body?.cancel();
    await this.#options.onPending?.(await this.#api("GET", `/actions/${id}`, { signal }));
    await this.wait(id, { signal });
    // Naming the action keeps the repeat from opening a new one, whatever became of it.
    const named = new Headers([...headers, ["countersign-action", id]]);
    const reply = await this.#send(
      new Request(url, { method, headers: named, body, signal, redirect: "manual" }),
    );
    const location =
      redirect === "follow" && REDIRECTS.includes(reply.status) && reply.headers.get("location");
    if (!location) return reply;

    // The next request is a call of its own, which must not claim that action.
    await reply.body?.cancel();
    const next = new URL(location, url);
    const again = reply.status >= 307 || (reply.status < 303 && method !== "POST") ? { method, body } : null;
    if (!again) headers.delete("content-type");
    headers.delete("content-length");
    if (next.origin === this.#origin) return this.fetch(next, { ...again, headers, signal });
    for (const name of ["authorization", "x-api-key"]) headers.delete(name);
    return fetch(next, { ...again, headers, signal });
  };

  /** Asks without sending. The action may come back approved, pending, denied or blocked. */
  propose(request: ProposedRequest, options: ProposalOptions = {}): Promise<Action> {
    const { reason, executionCount, notBefore, expiresAt } = options;
    const body = JSON.stringify({
      request: encodeRequest(request),
      reason,
      execution_count: executionCount,
      not_before: notBefore,
      expires_at: expiresAt,
    });
    return this.#api("POST", "/actions", { body, headers: { "content-type": "application/json" } });
  }

  /** The action once it is decided, or still pending when the time is up. It rides out a restart of the gateway. */
  async wait(
    id: string,
    { timeout = this.#options.timeout ?? HOUR, signal }: WaitOptions = {},
  ): Promise<Action> {
    const deadline = Date.now() + timeout;
    for (;;) {
      const seconds = Math.min(
        LONGEST_HOLD_SECONDS,
        Math.max(0, Math.ceil((deadline - Date.now()) / SECOND)),
      );
      const headers = { prefer: `wait=${seconds}` };
      const pause = Date.now() + SECOND;
      try {
        const action = await this.#api<Action>("GET", `/actions/${encodeURIComponent(id)}`, {
          headers,
          signal,
        });
        if (action.status !== "pending" || Date.now() >= deadline) return action;
      } catch (error) {
        const isFinal = error instanceof CountersignError && error.status < 500;
        if (isFinal || signal?.aborted || Date.now() >= deadline) throw error;
      }
      // A hold can end early, as under a kill switch, and that must not become a busy loop.
      await sleep(Math.max(0, pause - Date.now()), null, { signal });
    }
  }

  /** Sends an approved action's stored request. The reply is the upstream's, error or not; a refusal throws. */
  async execute(id: string, { signal }: Pick<WaitOptions, "signal"> = {}): Promise<Response> {
    const reply = await this.#call("POST", `/actions/${encodeURIComponent(id)}/execute`, { signal });
    if (reply.headers.has("countersign-refusal")) throw await errorOf(reply);
    return reply;
  }

  cancel(id: string): Promise<Action> {
    return this.#api("POST", `/actions/${encodeURIComponent(id)}/cancel`);
  }

  /** By the id in a reply's `Countersign-Receipt` header. */
  receipt(id: string): Promise<Receipt> {
    return this.#api("GET", `/receipts/${encodeURIComponent(id)}`);
  }

  /** The key goes to the gateway and nowhere else, whatever host an SDK has built in. */
  #routed(url: string): string {
    const { origin } = new URL(url);
    if (origin === this.#origin) return url;
    for (const [written, upstream] of Object.entries(this.#options.upstreams ?? {})) {
      const base = new URL(written).href.replace(/\/+$/, "");
      const rest = url.slice(base.length);
      if (url.startsWith(base) && /^([/?]|$)/.test(rest)) return this.baseUrl(upstream) + rest;
    }
    throw new TypeError(
      `NOT EXECUTED: ${origin} is not the gateway. Map it to an upstream under "upstreams".`,
    );
  }

  #send(request: Request): Promise<Response> {
    return (this.#options.fetch ?? fetch)(request);
  }

  #call(method: string, path: string, init: RequestInit): Promise<Response> {
    const request = new Request(`${this.#origin}/gate/v1${path}`, { ...init, method, redirect: "manual" });
    request.headers.set("authorization", `Bearer ${this.#key}`);
    return this.#send(request);
  }

  async #api<Reply>(method: string, path: string, init: RequestInit = {}): Promise<Reply> {
    const reply = await this.#call(method, path, init);
    if (!reply.ok) throw await errorOf(reply);
    return reply.json();
  }
}
