import type { Call } from "./call.ts";
import { type CallerContext, faultRefusal, type RequestContext, retryIfStale } from "./context.ts";
import { findUpstream } from "./describe.ts";
import { type Credentials, callerCredentials, inactivity, withChallenge } from "./identify.ts";
import { bodyCheck } from "./kill-checks.ts";
import { asksOfTask } from "./model/mcp.ts";
import type { Upstream } from "./model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse, unanswered } from "./model/refusal.ts";
import { type CallSource, runCall } from "./pipeline.ts";
import { awsProtocolOf } from "./protocols/http/aws.ts";
import { type KeyPlace, keyPlaceFault, moveKey, presentedKey } from "./protocols/http/caller-key.ts";
import { clientDialect, dialectOf } from "./protocols/http/dialect.ts";
import { type PathAndQuery, rawPathAndQuery } from "./protocols/http/path.ts";
import { http } from "./protocols/http/protocol.ts";
import { type Asker, type Protocol, protocolOf } from "./protocols/protocol.ts";
import { logDecision, recordRefusal, unchecked } from "./refusals.ts";
import { IncomingBody } from "./runtime/incoming-body.ts";

/** A request that an agent sent to the gateway in place of its upstream. */
class ProxiedCall implements CallSource {
  readonly credentials: Credentials;
  readonly #request: Request;
  readonly #address: Address;
  readonly #body: IncomingBody;

  constructor(credentials: Credentials, request: Request, address: Address, body: IncomingBody) {
    this.credentials = credentials;
    this.#request = request;
    this.#address = address;
    this.#body = body;
  }

  async read(context: CallerContext): Promise<Call | Response | Refusal> {
    const read = await this.#read(context);
    if (!isRefusal(read) || read.receiptId) return read;
    // An upstream's fault needs no second try under a newer policy, and its message may have been sent.
    const record = (now: CallerContext): Promise<Refusal> => recordRefusal(now, read);
    return read.refused === "unavailable" ? retryIfStale(context, record) : record(context);
  }

  release(): void {
    this.#body.discard();
  }

  async #read(context: CallerContext): Promise<Call | Response | Refusal> {
    const address = this.#address;
    const upstream = destination(context, address);
    if (isRefusal(upstream)) return upstream;
    address.protocol = protocolOf(upstream);
    const misplaced = address.keyPlace && keyPlaceFault(upstream, address.keyPlace);
    if (misplaced) return misplaced;
    if (/\bwebsocket\b/i.test(address.headers.get("upgrade") ?? ""))
      return refuse(
        "bad_request",
        "WebSockets are not forwarded, since their messages could not be judged. Use the service's HTTP API.",
      );
    const body = await this.#body.read(upstream.settings.max_body, bodyCheck(context, upstream.name));
    if (isRefusal(body)) return body;
    const { method } = this.#request;
    const { headers } = address;
    return address.protocol.read(
      context,
      upstream,
      { method, path: address.path, query: address.query, headers, body },
      address,
    );
  }
}

/** Where a request is addressed. Once its caller is known, the key and the policy fill this in. */
interface Address extends Asker, PathAndQuery {
  name: string | undefined;
  protocol: Protocol;
  /** With the key in its usual place, and where it was if it has been moved there. */
  headers: Headers;
  keyPlace?: KeyPlace;
}

function addressOf({ url, headers }: Request, origin: string): Address {
  const { path, query } = rawPathAndQuery(url);
  const moved = isRefusal(presentedKey(headers)) ? moveKey(headers, query) : null;
  const [prefix = "", name] = /^\/proxy\/([^/]*)/.exec(path) ?? [];
  return {
    name,
    protocol: http,
    dialect: clientDialect(headers),
    origin,
    path: path.slice(prefix.length),
    query: moved?.query ?? query,
    headers: moved?.headers ?? headers,
    keyPlace: moved?.place,
    aws: awsProtocolOf(headers),
  };
}

function destination(context: CallerContext, address: Address): Upstream | Refusal {
  const { policy } = context.snapshot;
  const name = address.name ?? context.key?.upstream;
  const upstream = policy.upstreams.get(name ?? "");
  if (upstream && !address.aws) address.dialect = dialectOf(upstream);
  const inactive = inactivity(context, context.requestedAt);
  if (inactive) return inactive;
  if (context.caller.kind !== "agent")
    return refuse("forbidden", "Only an agent's key can make calls through the gateway.");
  return name
    ? findUpstream(policy, name)
    : refuse(
        "policy_blocked",
        "This key has no upstream of its own. Send the call to /proxy/<upstream>/<path>.",
      );
}

async function runProxied(
  context: RequestContext,
  request: Request,
  address: Address,
): Promise<Response | Refusal> {
  const credentials = await callerCredentials(context, request, address.headers);
  if (isRefusal(credentials)) return credentials;
  const source = new ProxiedCall(credentials, request, address, new IncomingBody(request, context.memory));
  const outcome = await runCall(context, source).catch((error) => faultRefusal("proxy", error));
  return isRefusal(outcome) ? unchecked(context, outcome) : outcome;
}

/** Answers a proxied request, in the words of its protocol whatever the outcome. */
export function proxy(context: RequestContext, request: Request): Promise<Response> {
  const address = addressOf(request, context.origin);
  const reply = runProxied(context, request, address)
    .catch((error) => faultRefusal("proxy", error))
    .then((outcome) => {
      context.memory.release();
      if (!isRefusal(outcome)) return outcome;
      if (!outcome.receiptId) logDecision(context.id, {}, outcome.refused);
      // A caller who is turned away before its message is read is known to be polling only by this header.
      const isPoll = !address.rpc && asksOfTask(request.headers.get("mcp-method"));
      const worded = address.protocol.word(isPoll ? unanswered(outcome) : outcome, address);
      return withChallenge(context, request, worded);
    });
  context.waitUntil(reply);
  return reply;
}
