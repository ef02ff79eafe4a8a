import { MAX_INLINE_BYTES } from "../../kernel/actions/held-payloads.ts";
import type { Call } from "../../kernel/call.ts";
import { type CallerContext, faultRefusal, type RequestContext, retryIfStale } from "../../kernel/context.ts";
import { type Credentials, callerCredentials, inactivity, withChallenge } from "../../kernel/identify.ts";
import { bodyCheck } from "../../kernel/kill-checks.ts";
import {
  isStateless,
  SESSION_REVISIONS,
  STATELESS_REVISION,
  VERSION_HEADER,
} from "../../kernel/model/mcp.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import { quoted } from "../../kernel/model/text.ts";
import { type CallSource, runCall } from "../../kernel/pipeline.ts";
import { protocolFault } from "../../kernel/protocols/mcp/faults.ts";
import { idOf, readMessage } from "../../kernel/protocols/mcp/message.ts";
import { methodFault } from "../../kernel/protocols/mcp/methods.ts";
import { mirrorFault } from "../../kernel/protocols/mcp/mirrors.ts";
import { acceptsOrigin } from "../../kernel/protocols/mcp/origin.ts";
import { mcpRefusalReply, type RpcAsker } from "../../kernel/protocols/mcp/refusal-reply.ts";
import { isMcp } from "../../kernel/protocols/mcp/request.ts";
import { logDecision, recordRefusal, unchecked } from "../../kernel/refusals.ts";
import { IncomingBody } from "../../kernel/runtime/incoming-body.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import type { RoutedCall } from "./call.ts";
import { Cancellation } from "./cancellation.ts";
import { findHubClient, hubRequestKey } from "./client.ts";
import { listenToHub } from "./listen.ts";
import { answerMessage, endHubSession, returnAnswer } from "./methods.ts";

/** For a handshake, whatever the upstreams take. */
const LEAST_BODY_LIMIT = 64 * 1024;

function callerFault(context: CallerContext, headers: Headers): Refusal | null {
  const inactive = inactivity(context, context.requestedAt);
  if (inactive) return inactive;
  if (context.caller.kind !== "agent")
    return refuse("forbidden", "Only an agent's key can make calls through the gateway.");
  const origin = headers.get("origin");
  const listed = [...context.snapshot.policy.upstreams.values()]
    .filter(isMcp)
    .flatMap(({ settings }) => settings.origins);
  if (origin === null || acceptsOrigin(listed, origin, context.origin)) return null;
  const detail = `The Origin ${quoted(origin)} is not listed under the origins of any upstream.`;
  return protocolFault("invalidRequest", detail, { code: "forbidden" });
}

function unknownRevision(requested: string | null): Refusal | null {
  if (!isStateless(requested) || requested === STATELESS_REVISION) return null;
  const facts = { rpc_code: -32022, supported: [STATELESS_REVISION, ...SESSION_REVISIONS], requested };
  return refuse("bad_request", `The revision ${quoted(String(requested))} is not spoken here.`, { facts });
}

/** A request to the hub. A tool call goes through the pipeline as the request that `/proxy` would have had. */
class HubRequest implements CallSource {
  readonly credentials: Credentials;
  readonly #context: RequestContext;
  readonly #request: Request;
  readonly #rpc: RpcAsker;
  readonly #body: IncomingBody;
  readonly #cancellation: Cancellation;
  #handling: Omit<RoutedCall, "call"> | undefined;
  #size = 0;
  #canReread = true;

  constructor(context: RequestContext, credentials: Credentials, request: Request, rpc: RpcAsker) {
    this.credentials = credentials;
    this.#cancellation = new Cancellation(context);
    this.#context = { ...context, signal: this.#cancellation.signal };
    this.#request = request;
    this.#rpc = rpc;
    this.#body = new IncomingBody(request, context.memory);
  }

  async answer(): Promise<Response | Refusal> {
    let ended: Promise<void> | undefined;
    try {
      let outcome = await runCall(this.#context, this);
      if ((await this.#metLapsedSession(outcome)) && this.#canReread) {
        if (outcome instanceof Response) await outcome.body?.cancel();
        outcome = await runCall(this.#context, this);
      }
      if (isRefusal(outcome)) return this.#handling ? inBand(outcome) : outcome;
      if (!this.#handling) return outcome;
      const delivered = await this.#handling.deliver(outcome).catch(undelivered);
      ended = delivered.ended;
      return withMarks(delivered.reply, outcome.headers);
    } finally {
      this.#context.waitUntil(Promise.resolve(ended).finally(() => this.#cancellation.stop()));
    }
  }

  async read(context: CallerContext): Promise<Call | Response | Refusal> {
    this.#handling = undefined;
    const read = callerFault(context, this.#request.headers) ?? (await this.#read(context));
    if (read instanceof Response) return read;
    if (isRefusal(read))
      return read.receiptId ? read : retryIfStale(context, (now) => recordRefusal(now, read));
    const { call, ...handling } = read;
    this.#handling = handling;
    this.#cancellation.onCancel = handling.cancel;
    return call;
  }

  /** A small body is kept while its call is held, in case its server forgets the session meanwhile. */
  release(): void {
    this.#canReread = this.#size <= MAX_INLINE_BYTES;
    if (!this.#canReread) this.#body.discard();
  }

  /** It comes after the call, so a fault here must not be answered as "not executed". */
  async #metLapsedSession(outcome: Response | Refusal): Promise<boolean> {
    const asked = this.#handling?.metLapsedSession?.(outcome);
    return (await asked?.catch((error) => logFault("hub.session", error))) === true;
  }

  async #read(context: CallerContext): Promise<RoutedCall | Response | Refusal> {
    const { method, headers } = this.#request;
    if (method === "POST") return this.#readPosted(context);
    const client = await findHubClient(context, headers);
    if (isRefusal(client)) return client;
    if (client.hasSession && method === "GET") return listenToHub(context, client);
    if (client.hasSession && method === "DELETE") return endHubSession(context, client);
    return protocolFault("invalidRequest", "MCP uses POST and, in a session, GET and DELETE.", {
      status: 405,
    });
  }

  async #readPosted(context: CallerContext): Promise<RoutedCall | Response | Refusal> {
    const { headers } = this.#request;
    const rpc = this.#rpc;
    const limits = [...context.snapshot.policy.upstreams.values()].map(({ settings }) => settings.max_body);
    const body = await this.#body.read(Math.max(LEAST_BODY_LIMIT, ...limits), bodyCheck(context));
    if (isRefusal(body)) return body;
    this.#size = body.byteLength;
    const message = readMessage(body);
    if (isRefusal(message)) {
      rpc.id = idOf(body);
      return message;
    }
    if (message.method !== undefined) {
      Object.assign(rpc, { id: message.id ?? null, method: message.method });
      const fault =
        unknownRevision(headers.get(VERSION_HEADER)) ??
        mirrorFault(message, headers) ??
        methodFault(message, rpc.stateless);
      if (fault) return fault;
    }
    const client = await findHubClient(context, headers);
    if (isRefusal(client)) return client;
    if (message.method === undefined) return returnAnswer(context, client, message);
    if (message.method === "tools/call")
      this.#cancellation.watch(context, client.stateless, hubRequestKey(client, message.id));
    return answerMessage({ context, client, message, rpc });
  }
}

/** Once a call is routed, its refusal concerns one server. As an HTTP error it could end the client's session with all. */
function inBand({ facts: { rpc_code, ...facts } = {}, ...refusal }: Refusal): Refusal {
  return { ...refusal, facts };
}

function undelivered(error: unknown): Awaited<ReturnType<RoutedCall["deliver"]>> {
  logFault("hub.reply", error);
  const detail =
    "The call was sent, and its reply could not be passed on. It may have run: check before repeating it.";
  return { reply: refuse("outcome_unknown", detail) };
}

/** The reply, with what the gateway said of the call in the upstream's. */
function withMarks(reply: Response | Refusal, from: Headers): Response | Refusal {
  if (isRefusal(reply)) return { ...reply, receiptId: from.get("Countersign-Receipt") ?? undefined };
  for (const [name, value] of from) if (name.startsWith("countersign-")) reply.headers.set(name, value);
  return reply;
}

/** Under `waitUntil`, so that a client who leaves cannot cut a call off before its receipt. */
export function serveHub(context: RequestContext, request: Request): Promise<Response> {
  const rpc: RpcAsker = { id: null, stateless: isStateless(request.headers.get(VERSION_HEADER)) };
  const reply = callerCredentials(context, request)
    .then((credentials) =>
      isRefusal(credentials) ? credentials : new HubRequest(context, credentials, request, rpc).answer(),
    )
    .catch((error) => faultRefusal("hub", error))
    .then((outcome) => {
      context.memory.release();
      if (!isRefusal(outcome)) return outcome;
      if (!outcome.receiptId) logDecision(context.id, {}, outcome.refused);
      const asker = { origin: context.origin, path: "", dialect: "standard", rpc } as const;
      return withChallenge(context, request, mcpRefusalReply(unchecked(context, outcome), asker));
    });
  context.waitUntil(reply);
  return reply;
}
