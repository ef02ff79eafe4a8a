import type { ShardPart } from "../../kernel/feature.ts";
import { hashBytes } from "../../kernel/model/hash.ts";
import type { Refusal } from "../../kernel/model/refusal.ts";
import { DAY, HOUR } from "../../kernel/model/time.ts";
import type { Schema, Sql } from "../../kernel/runtime/sql.ts";
import { noteMcpCancellation, wasMcpCancelled } from "../../kernel/shard/mcp-cancellations.ts";
import { type LeasedShard, leased, type ShardScope, unleased } from "../../kernel/shard/scope.ts";
import { isSessionLive, SESSION_ENDED } from "../../kernel/shard/sessions.ts";

const IDLE_FOR = 7 * DAY;
const MAX_CLIENTS = 1000;

const schema: Schema = {
  name: "hub",
  steps: [
    `CREATE TABLE hub_clients (
      agent TEXT NOT NULL, id TEXT NOT NULL, hello TEXT NOT NULL, links TEXT NOT NULL, used_at INTEGER NOT NULL,
      PRIMARY KEY (agent, id))`,
    "CREATE INDEX hub_clients_by_age ON hub_clients (used_at)",
    `CREATE TABLE hub_listings (
      agent TEXT NOT NULL, upstream TEXT NOT NULL, policy TEXT NOT NULL, is_slow INTEGER NOT NULL,
      news TEXT, saved_at INTEGER NOT NULL, tools TEXT, PRIMARY KEY (agent, upstream))`,
    "CREATE INDEX hub_listings_by_age ON hub_listings (saved_at)",
  ],
};

export interface ClientKey {
  agent: string;
  id: string;
}

/** A client's connection to one server. */
export interface ServerLink {
  /** The hash of the upstream's URL and credential, with which it ends. */
  identity: string;
  /** The revision and, if the server gave one, the session id as the gateway has sealed it. */
  headers: Record<string, string>;
}

export interface StoredClient {
  /** The parameters of its `initialize`, as JSON. */
  hello: string;
  /** By upstream. */
  links: [string, ServerLink][];
}

export interface KeptListing {
  upstream: string;
  /** It missed its time at the last listing. */
  isSlow: boolean;
  /** As JSON. Null if the server has not given any. */
  tools: string | null;
}

const waiterOf = (agent: string): string => `hub ${agent}`;

function findClient(sql: Sql, { agent, id }: ClientKey): StoredClient | null {
  const query = "SELECT hello, links FROM hub_clients WHERE agent = ? AND id = ?";
  const [row] = sql.all<{ hello: string; links: string }>(query, agent, id);
  return row ? { hello: row.hello, links: JSON.parse(row.links) } : null;
}

/** A client that is dropped gets a 404, and starts a new session. */
function addClient({ sql, now }: LeasedShard, { agent, id, hello }: ClientKey & { hello: string }): null {
  sql.run("DELETE FROM hub_clients WHERE used_at < ?", now - IDLE_FOR);
  sql.run(
    `DELETE FROM hub_clients WHERE rowid IN (
       SELECT rowid FROM hub_clients WHERE agent = ? ORDER BY used_at DESC LIMIT -1 OFFSET ?)`,
    agent,
    MAX_CLIENTS - 1,
  );
  sql.run("INSERT OR IGNORE INTO hub_clients VALUES (?, ?, ?, '[]', ?)", agent, id, hello, now);
  return null;
}

function readClient(
  shard: LeasedShard,
  key: ClientKey & { session?: string },
): StoredClient | Refusal | null {
  if (key.session && !isSessionLive(shard, key.session)) return SESSION_ENDED;
  const touch = "UPDATE hub_clients SET used_at = ? WHERE agent = ? AND id = ? AND used_at < ?";
  shard.sql.run(touch, shard.now, key.agent, key.id, shard.now - HOUR);
  return findClient(shard.sql, key);
}

interface LinkChange extends ClientKey {
  upstream: string;
  from: ServerLink | null;
  to: ServerLink | null;
  /** Whether the client has no session, and so may have no row yet. */
  isShared: boolean;
}

/** Of two requests that connect at once the first wins. Gives the link that holds afterwards. */
function replaceLink(
  shard: LeasedShard,
  { upstream, from, to, isShared, ...key }: LinkChange,
): ServerLink | null {
  if (isShared && !findClient(shard.sql, key)) addClient(shard, { ...key, hello: "{}" });
  const links = new Map(findClient(shard.sql, key)?.links);
  const current = links.get(upstream);
  if (current && JSON.stringify(current) !== JSON.stringify(from)) return current;
  if (to) links.set(upstream, to);
  else links.delete(upstream);
  const update = "UPDATE hub_clients SET links = ? WHERE agent = ? AND id = ?";
  shard.sql.run(update, JSON.stringify([...links]), key.agent, key.id);
  shard.waiters.wake(waiterOf(key.agent));
  return to;
}

function endClient({ sql, waiters }: LeasedShard, { agent, id }: ClientKey): null {
  sql.run("DELETE FROM hub_clients WHERE agent = ? AND id = ?", agent, id);
  waiters.wake(waiterOf(agent));
  return null;
}

interface ListingKey {
  agent: string;
  /** Its hash. What an agent was shown under another policy says nothing of this one. */
  policy: string;
}

function readListings({ sql, clock }: ShardScope, key: ListingKey & { upstream?: string }): KeptListing[] {
  return sql
    .all<{ upstream: string; is_slow: number; tools: string | null }>(
      `SELECT upstream, is_slow, tools FROM hub_listings
       WHERE agent = ? AND policy = ? AND saved_at >= ? AND upstream = coalesce(?, upstream)`,
      key.agent,
      key.policy,
      clock.now() - IDLE_FOR,
      key.upstream ?? null,
    )
    .map(({ upstream, is_slow, tools }) => ({ upstream, isSlow: is_slow === 1, tools }));
}

/** `isNews` has the agent's clients told to list again. */
function keepListing(
  { sql, clock, waiters }: ShardScope,
  kept: ListingKey & KeptListing & { isNews: boolean },
): null {
  const now = clock.now();
  sql.run("DELETE FROM hub_listings WHERE saved_at < ?", now - IDLE_FOR);
  sql.run(
    `INSERT INTO hub_listings VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET policy = excluded.policy,
       is_slow = excluded.is_slow, news = coalesce(excluded.news, news), saved_at = excluded.saved_at, tools = excluded.tools`,
    kept.agent,
    kept.upstream,
    kept.policy,
    Number(kept.isSlow),
    kept.isNews ? `${now} ${hashBytes(kept.tools ?? "")}` : null,
    now,
    kept.tools,
  );
  waiters.wake(waiterOf(kept.agent));
  return null;
}

export interface HubNews {
  client: StoredClient | null;
  /** A value that changes whenever a server gives a listing that the agent's clients have not seen. */
  listings: string;
}

/** Answers as soon as the client or the listings differ from `seen`. */
async function awaitNews(
  { sql, waiters }: ShardScope,
  { seen, milliseconds, ...key }: ClientKey & { seen: HubNews | null; milliseconds: number },
): Promise<HubNews> {
  const query = "SELECT news FROM hub_listings WHERE agent = ? AND news IS NOT NULL ORDER BY upstream";
  const read = (): HubNews => ({
    client: findClient(sql, key),
    listings: JSON.stringify(sql.all(query, key.agent)),
  });
  await waiters.until(
    waiterOf(key.agent),
    milliseconds,
    () => JSON.stringify(read()) !== JSON.stringify(seen),
  );
  return read();
}

const operations = {
  addHubClient: leased(addClient),
  readHubClient: leased(readClient),
  endHubClient: leased(endClient),
  replaceHubLink: leased(replaceLink),
  readHubListings: unleased(readListings),
  keepHubListing: unleased((shard, kept: Parameters<typeof keepListing>[1]) =>
    shard.commit(() => keepListing(shard, kept)),
  ),
  awaitHubNews: unleased(awaitNews),
  cancelHubCall: leased((shard, cancelled: { request: string }) => {
    shard.waiters.wake(cancelled.request);
    return noteMcpCancellation(shard, cancelled);
  }),
  awaitHubCancellation: unleased((shard, wait: { request: string; since: number; milliseconds: number }) =>
    shard.waiters.until(wait.request, wait.milliseconds, () => wasMcpCancelled(shard, wait)),
  ),
};

type Operations = typeof operations;

declare module "../../kernel/shard/operations.ts" {
  interface ShardOperations extends Operations {}
}

export function hubShard(): ShardPart {
  return { schemas: [schema], operations };
}
