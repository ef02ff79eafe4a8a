import type { Call } from "../../kernel/call.ts";
import { ask, type CallerContext, retryIfStale } from "../../kernel/context.ts";
import { hashBytes } from "../../kernel/model/hash.ts";
import type { JsonObject } from "../../kernel/model/json/value.ts";
import { isStateless, POST_HEADERS, SESSION_HEADER, VERSION_HEADER } from "../../kernel/model/mcp.ts";
import { treatmentOf } from "../../kernel/model/policy/headers.ts";
import type { Upstream } from "../../kernel/model/policy/upstream.ts";
import { isRefusal, type Refusal, refuse } from "../../kernel/model/refusal.ts";
import {
  type Connection,
  connectMcp,
  disconnectMcp,
  type Parcel,
  STATELESS_CONNECTION,
  type Transport,
} from "../../kernel/protocols/mcp/client.ts";
import { mcp } from "../../kernel/protocols/mcp/protocol.ts";
import { isMcp, type McpUpstream } from "../../kernel/protocols/mcp/request.ts";
import { unsealSession } from "../../kernel/protocols/mcp/seal.ts";
import type { Asker } from "../../kernel/protocols/protocol.ts";
import type { HubClient } from "./client.ts";
import type { ServerLink } from "./shard.ts";

const FOR_THE_GATEWAY = /^(authorization|x-api-key|origin|prefer|countersign-.*)$/;

/** A client's headers are addressed to the hub. An upstream gets those that its policy passes, and no other. */
export function headersFor({ settings }: Upstream, { headers }: HubClient): Record<string, string> {
  const isKept = (name: string): boolean =>
    FOR_THE_GATEWAY.test(name) ||
    (treatmentOf(name, settings.headers) === "pass" &&
      !/^(accept(-encoding)?|range|mcp-.*|last-event-id)$/.test(name));
  return Object.fromEntries([...headers].filter(([name]) => isKept(name)));
}

/** One server, as one client reaches it. */
export interface ServerRoute {
  context: CallerContext;
  client: HubClient;
  upstream: McpUpstream;
}

/** Has a message read as if it had come to `/proxy/<upstream>`, with all the checks and masking of that. */
export function readAsProxied(
  { context, client, upstream }: ServerRoute,
  { method, headers, body }: Parcel,
  asker: Asker = { origin: context.origin, path: "", dialect: "standard" },
): Promise<Call | Response | Refusal> {
  const sent = {
    method,
    path: "",
    query: "",
    headers: new Headers({ ...headersFor(upstream, client), ...headers }),
    body: new TextEncoder().encode(body),
  };
  return mcp.read(context, upstream, sent, asker);
}

/** For messages that need no rule. One may be sent long after its request was read, so it goes by the policy of its time. */
export function transportOf(route: ServerRoute): Transport {
  const { name, identity } = route.upstream;
  return (parcel) =>
    retryIfStale(route.context, async (context) => {
      const upstream = context.snapshot.policy.upstreams.get(name);
      if (!upstream || !isMcp(upstream) || upstream.identity !== identity)
        return refuse("unavailable", `The policy has just moved or removed "${name}".`);
      const read = await readAsProxied({ ...route, context, upstream }, parcel);
      if (read instanceof Response || isRefusal(read)) return read;
      throw new Error("A call was about to be sent without being judged.");
    });
}

export function isStatelessLink({ headers }: ServerLink): boolean {
  return isStateless(headers[VERSION_HEADER]);
}

export function connectionOn(link: ServerLink): Connection {
  return isStatelessLink(link) ? STATELESS_CONNECTION : { headers: link.headers, meta: {} };
}

/** The client's link to the server, unless the upstream has moved or the key that sealed its session is gone. */
export function currentLink({ context, client, upstream }: ServerRoute): ServerLink | undefined {
  const link = client.links.get(upstream.name);
  const session = link?.headers[SESSION_HEADER];
  const holds =
    link?.identity === hashBytes(upstream.identity) &&
    (!session || unsealSession(context, upstream, session));
  return holds ? link : undefined;
}

export async function replaceLink(
  { context, client, upstream }: ServerRoute,
  to: ServerLink | null,
): Promise<ServerLink | null> {
  const from = client.links.get(upstream.name) ?? null;
  const change = { ...client.key, upstream: upstream.name, from, to, isShared: !client.hasSession };
  const kept = await retryIfStale(context, (now) => ask(now, now.caller.shard, "replaceHubLink", change));
  const link = isRefusal(kept) ? null : kept;
  if (link) client.links.set(upstream.name, link);
  else client.links.delete(upstream.name);
  return link;
}

/** Connects if need be, in the client's own era if the server speaks that. */
export async function linkTo(route: ServerRoute): Promise<ServerLink | Refusal> {
  const known = currentLink(route);
  if (known) return known;
  const { context, client, upstream } = route;
  const transport = transportOf(route);
  const connection = await connectMcp(transport, { hello: client.hello, prefersStateless: client.stateless });
  if (isRefusal(connection)) return connection;
  const own = { identity: hashBytes(upstream.identity), headers: connection.headers };
  const link = (await replaceLink(route, own)) ?? own;
  if (link.headers[SESSION_HEADER] !== own.headers[SESSION_HEADER])
    context.waitUntil(disconnectMcp(transport, connection));
  return link;
}

/** Servers answer a session that they have forgotten with a 404, as MCP says, or with a 400. */
export function hasLapsed({ facts }: Refusal): boolean {
  return facts?.upstream_status === 400 || facts?.upstream_status === 404;
}

/** Sends a notification or an answer. */
export async function sendOn(
  route: ServerRoute,
  link: ServerLink,
  message: JsonObject,
): Promise<Refusal | null> {
  const headers = { ...POST_HEADERS, ...link.headers };
  const body = JSON.stringify({ jsonrpc: "2.0", ...message });
  const reply = await transportOf(route)({ method: "POST", headers, body });
  if (isRefusal(reply)) return reply;
  await reply.body?.cancel();
  return null;
}
