import { SnapshotCache } from "./control/snapshot-cache.ts";
import type { ToolGuard } from "./feature.ts";
import type { Credentials } from "./identify.ts";
import type { Platform } from "./runtime/host.ts";
import { AccessTokens } from "./upstream/oauth.ts";

/** What the requests in one isolate of the Worker share. */
export interface Isolate extends Platform {
  cache: SnapshotCache;
  /** Keys whose MAC has been checked. Whether one is still valid is looked up each time. */
  authenticKeys: Map<string, Credentials>;
  accessTokens: AccessTokens;
  toolGuards: ToolGuard[];
}

export function createIsolate(platform: Platform): Isolate {
  return {
    ...platform,
    cache: new SnapshotCache(platform),
    authenticKeys: new Map(),
    accessTokens: new AccessTokens(platform),
    toolGuards: platform.features.flatMap(({ toolGuard }) => toolGuard?.() ?? []),
  };
}
