import type { ShardBatch } from "./batching.ts";
import { SnapshotCache } from "./control/snapshot-cache.ts";
import type { Authenticator, ToolGuard, UserAccounts } from "./feature.ts";
import type { Credentials } from "./identify.ts";
import { KeptConnections } from "./protocols/mcp/connections.ts";
import type { Platform } from "./runtime/host.ts";
import { TokenBuckets } from "./runtime/token-buckets.ts";
import { AccessTokens } from "./upstream/oauth.ts";
import { WORK_RATE } from "./work-share.ts";

/** What the requests in one isolate of the Worker share. */
export interface Isolate extends Platform {
  cache: SnapshotCache;
  /** Keys whose MAC has been checked. Whether one is still valid is looked up each time. */
  authenticKeys: Map<string, Credentials>;
  accessTokens: AccessTokens;
  toolGuards: ToolGuard[];
  authenticators: Authenticator[];
  userAccounts: UserAccounts | undefined;
  /** Each agent's share of CPU for conditions. */
  work: TokenBuckets;
  lookUpConnections: KeptConnections;
  /** By shard. */
  batches: Map<number, ShardBatch>;
}

export function createIsolate(platform: Platform): Isolate {
  return {
    ...platform,
    cache: new SnapshotCache(platform),
    authenticKeys: new Map(),
    authenticators: platform.features.flatMap(({ authenticator }) => authenticator?.() ?? []),
    userAccounts: platform.features.find(({ userAccounts }) => userAccounts)?.userAccounts?.(),
    lookUpConnections: new KeptConnections(),
    batches: new Map(),
    work: new TokenBuckets(WORK_RATE),
    accessTokens: new AccessTokens(platform),
    toolGuards: platform.features.flatMap(({ toolGuard }) => toolGuard?.() ?? []),
  };
}
