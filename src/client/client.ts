import { actionPath, GatewayConnection, receiptPath } from "./connection.ts";
import { CountersignError, errorOf } from "./refusal-error.ts";
import { encodeRequest } from "./request.ts";
import { resumeCall, startCall } from "./tool-calls.ts";
import type {
  Action,
  ClientOptions,
  ProposalOptions,
  ProposedRequest,
  Receipt,
  Session,
  SessionOptions,
  ToolCall,
  WaitOptions,
} from "./types.ts";
import { pollAction, pollReply } from "./waiting.ts";
import { waitingFetch } from "./waiting-fetch.ts";

export type * from "./types.ts";
export { CountersignError };

const JSON_BODY = { "content-type": "application/json" };

/** An agent's view of a gateway. */
export class Countersign {
  readonly #connection: GatewayConnection;
  readonly #options: ClientOptions;

  constructor(options: ClientOptions = {}) {
    this.#connection = new GatewayConnection(options);
    this.#options = options;
  }

  /** The base URL to give an upstream's SDK. */
  baseUrl(upstream: string): string {
    return this.#connection.baseUrl(upstream);
  }

  /**
   * Like the global one, but a call that needs approval waits for it and then gets its answer. A refusal
   * is returned and not thrown, so that an SDK raises it as its own error.
   */
  readonly fetch = (input: string | URL | Request, init?: RequestInit): Promise<Response> =>
    waitingFetch(this.#connection, this.#options, input, init);

  /** Asks without sending, unless `run` is set. The action may come back approved, pending, denied or blocked. */
  propose(request: ProposedRequest, options: ProposalOptions = {}): Promise<Action> {
    const { reason, run, intent, executionCount, notBefore, expiresAt } = options;
    const body = JSON.stringify({
      request: encodeRequest(request),
      reason,
      run,
      execution_count: executionCount,
      not_before: notBefore,
      expires_at: expiresAt,
    });
    const headers = { ...JSON_BODY, ...(intent && { "countersign-intent": intent }) };
    return this.#connection.api("POST", "/actions", { body, headers });
  }

  /** The action once it is decided, or still pending when the time is up. It rides out a restart of the gateway. */
  wait(id: string, options: WaitOptions = {}): Promise<Action> {
    return pollAction(this.#connection, id, options);
  }

  /** Sends an approved action's stored request. The reply is the upstream's, error or not; a refusal throws. */
  async execute(id: string, { signal }: Pick<WaitOptions, "signal"> = {}): Promise<Response> {
    const reply = await this.#connection.call("POST", `${actionPath(id)}/execute`, { signal });
    if (reply.headers.has("countersign-refusal")) throw await errorOf(reply);
    return reply;
  }

  /** The upstream's stored reply, once the action is approved and has run. It sends nothing; a refusal throws. */
  reply(id: string, options: WaitOptions = {}): Promise<Response> {
    return pollReply(this.#connection, id, options);
  }

  cancel(id: string): Promise<Action> {
    return this.#connection.api("POST", `${actionPath(id)}/cancel`);
  }

  /** By the id in a reply's `Countersign-Receipt` header. */
  receipt(id: string): Promise<Receipt> {
    return this.#connection.api("GET", receiptPath(id));
  }

  /**
   * Makes a model's tool call, and waits for nobody: one that needs approval comes back `pending`, and the gateway
   * runs it once it is approved. `id` is its `Idempotency-Key` and its intent, so no other call may have it.
   */
  startCall(
    id: string,
    request: ProposedRequest,
    { signal }: Pick<WaitOptions, "signal"> = {},
  ): Promise<ToolCall> {
    return startCall(this.#connection, id, request, signal);
  }

  /** What has become of a call since, from any process. It waits for people only if it is given a `timeout`. */
  resumeCall(call: ToolCall, options: WaitOptions = {}): Promise<ToolCall> {
    return resumeCall(this.#connection, call, options);
  }

  /** Makes a key for one conversation, with context that the model cannot change. It takes the agent's own key. */
  startSession({ context, expiresIn }: SessionOptions = {}): Promise<Session> {
    const body = JSON.stringify({ context, expires_in: expiresIn });
    return this.#connection.api("POST", "/sessions", { body, headers: JSON_BODY });
  }

  async endSession(id: string): Promise<void> {
    await this.#connection.api("DELETE", `/sessions/${encodeURIComponent(id)}`);
  }

  /** A client with the same options and another key, such as a session's. */
  withKey(key: string): Countersign {
    // A missing key must not fall back on the agent's own, in COUNTERSIGN_KEY.
    if (!key) throw new TypeError("Give a key.");
    return new Countersign({ ...this.#options, url: this.#connection.origin, key });
  }
}
