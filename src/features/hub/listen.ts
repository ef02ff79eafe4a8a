import { ask, type CallerContext, retryIfStale } from "../../kernel/context.ts";
import { inactivity } from "../../kernel/identify.ts";
import { newId } from "../../kernel/model/ids.ts";
import type { JsonObject } from "../../kernel/model/json/value.ts";
import type { RequestId } from "../../kernel/model/mcp.ts";
import { isRefusal, type Refusal } from "../../kernel/model/refusal.ts";
import { SECOND, timestamp } from "../../kernel/model/time.ts";
import { parcelOf } from "../../kernel/protocols/mcp/client.ts";
import { messageTexts, parseMessage } from "../../kernel/protocols/mcp/replies.ts";
import { isMcp } from "../../kernel/protocols/mcp/request.ts";
import { within } from "../../kernel/runtime/clock.ts";
import { logFault } from "../../kernel/runtime/log.ts";
import { isEventStream } from "../../kernel/upstream/events.ts";
import type { HubClient } from "./client.ts";
import { HubEvents } from "./events.ts";
import { connectionOn, currentLink, isStatelessLink, type ServerRoute, transportOf } from "./links.ts";
import { reachableUpstreams } from "./listing.ts";
import { carriedMessage } from "./server-reply.ts";
import type { HubNews, ServerLink } from "./shard.ts";

/** With the time that a check may take, the stream outlives a kill by less than 10 s. */
const CHECK_EVERY = 3 * SECOND;
const CHECK_WITHIN = 9 * SECOND;
const REOPEN_AFTER = 10 * SECOND;
const LIST_CHANGED = "notifications/tools/list_changed";

/** A stateless client's `subscriptions/listen`. */
export interface Subscription {
  id: RequestId;
  wantsTools: boolean;
}

/** Counts the stream against its agent's connections, unless a kill or a revocation ends it. */
async function renew(context: CallerContext): Promise<Refusal | null> {
  const subject = { operation: "(hub)", type: "read" };
  const stream = {
    receiptId: context.id,
    agent: context.caller.id,
    upstream: "",
    subjects: [subject],
    operation: subject.operation,
    admittedAt: timestamp(context.requestedAt),
  };
  const refusal = await ask(context, context.caller.shard, "noteStream", {
    stream,
    session: context.session?.id,
  });
  return refusal ?? inactivity(context, context.clock.now());
}

/** All that decides the agent's tools, apart from the servers themselves. */
function standingOf(context: CallerContext): string {
  const { snapshot, caller } = context;
  return JSON.stringify([
    snapshot.policy.hash,
    caller.roles,
    reachableUpstreams(context).map(({ name }) => name),
  ]);
}

/** The stream on which a client hears that its tools have changed, and what servers say outside a call. */
class Listener {
  readonly events: HubEvents;
  readonly #context: CallerContext;
  readonly #client: HubClient;
  readonly #subscription: Subscription | undefined;
  /** By link: when its server's stream may be opened again. */
  readonly #reopenAt = new Map<string, number>();

  constructor(context: CallerContext, client: HubClient, subscription?: Subscription) {
    this.events = new HubEvents(context.signal);
    this.#context = context;
    this.#client = client;
    this.#subscription = subscription;
  }

  async run(first: HubNews): Promise<void> {
    const context = this.#context;
    const notifications: JsonObject = this.#subscription?.wantsTools ? { toolsListChanged: true } : {};
    if (this.#subscription) await this.#notify("notifications/subscriptions/acknowledged", { notifications });
    let last = { context, news: first };
    while (!this.events.closed.aborted && (last.news.client || !this.#client.hasSession)) {
      this.#followServers(last.context, last.news);
      void this.events.keepAlive();
      const next = await within(context.clock, CHECK_WITHIN, this.#nextCheck(last.news));
      if (!next || isRefusal(next)) return;
      const hasChanged =
        next.news.listings !== last.news.listings || standingOf(next.context) !== standingOf(last.context);
      if (hasChanged) void this.#toolsChanged();
      last = next;
    }
  }

  async #nextCheck(seen: HubNews): Promise<{ context: CallerContext; news: HubNews } | Refusal> {
    const wait = { ...this.#client.key, seen, milliseconds: CHECK_EVERY };
    const news = await ask(this.#context, this.#context.caller.shard, "awaitHubNews", wait);
    return retryIfStale(this.#context, async (context) => (await renew(context)) ?? { context, news });
  }

  #notify(method: string, params: JsonObject = {}): Promise<void> {
    const id = this.#subscription?.id;
    const _meta = id !== undefined && { _meta: { "io.modelcontextprotocol/subscriptionId": id } };
    return this.events.send({ method, params: { ...params, ..._meta } });
  }

  async #toolsChanged(): Promise<void> {
    if (this.#subscription?.wantsTools !== false) await this.#notify(LIST_CHANGED);
  }

  #followServers(now: CallerContext, news: HubNews): void {
    const client = { ...this.#client, links: new Map(news.client?.links) };
    for (const upstream of reachableUpstreams(now).filter(isMcp)) {
      const route = { context: { ...now, id: newId("req"), signal: this.events.closed }, client, upstream };
      const link = currentLink(route);
      const key = JSON.stringify([upstream.name, link]);
      if (!link || now.clock.now() < (this.#reopenAt.get(key) ?? 0)) continue;
      this.#reopenAt.set(key, Number.POSITIVE_INFINITY);
      void this.#follow(route, link)
        .catch(() => true)
        .then((again) => again && this.#reopenAt.set(key, now.clock.now() + REOPEN_AFTER));
    }
  }

  /** False if the server has no such stream. */
  async #follow(route: ServerRoute, link: ServerLink): Promise<boolean> {
    const params = { notifications: { toolsListChanged: true } };
    const reply = await transportOf(route)(
      isStatelessLink(link)
        ? parcelOf(connectionOn(link), { id: route.context.id, method: "subscriptions/listen", params })
        : { method: "GET", headers: { ...link.headers, accept: "text/event-stream" }, body: "" },
    );
    if (isRefusal(reply)) return true;
    if (!isEventStream(reply.headers)) {
      await reply.body?.cancel();
      return reply.status >= 500 || reply.status === 409;
    }
    for await (const text of messageTexts(reply)) {
      const message = parseMessage(text);
      if (message?.method === LIST_CHANGED) await this.#toolsChanged();
      const carried = message && (await carriedMessage(route, link, message));
      if (carried && route.client.hasSession) await this.events.send(carried);
    }
    return true;
  }
}

export async function listenToHub(
  context: CallerContext,
  client: HubClient,
  subscription?: Subscription,
): Promise<Response | Refusal> {
  const barred = await renew(context);
  if (barred) return barred;
  const { id: agent, shard } = context.caller;
  const news = await ask(context, shard, "awaitHubNews", { ...client.key, seen: null, milliseconds: 0 });
  const listener = new Listener(context, client, subscription);
  context.waitUntil(
    listener
      .run(news)
      .finally(() => {
        listener.events.close();
        return ask(context, shard, "endStream", { agent, id: context.id });
      })
      .catch((error) => logFault("hub.stream", error)),
  );
  return listener.events.response;
}
