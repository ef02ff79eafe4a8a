import type { ShardRequest } from "../shard/scope.ts";

/** What a Durable Object of ours offers over RPC. `stubs.ts` gives the calls their types. */
export interface Askable {
  ask(name: string, input: unknown, epoch?: number, carried?: ShardRequest[]): Promise<unknown>;
}

export interface Env {
  CONTROL: DurableObjectNamespace<Askable & Rpc.DurableObjectBranded>;
  SHARD: DurableObjectNamespace<Askable & Rpc.DurableObjectBranded>;
  DB: D1Database;
  BUCKET: R2Bucket;
  GATEWAY: string;
  SHARDS: string;
  /** What a shard's database can hold, where that is not 10 GB. */
  SHARD_MAX_BYTES?: string;
  /** An Ed25519 private key, as a JWK. */
  SIGNING_KEY?: string;
  /** The public halves of earlier signing keys, with their dates. */
  RETIRED_KEYS?: string;
  /** Authenticates API keys before any state is read. A rotation adds `MAC_KEY_<time>`. */
  MAC_KEY?: string;
  /** `<id> <key hash>`. Each new value gives that admin that key, once. */
  ADMIN_KEY_HASH?: string;
  [upstreamSecret: `UPSTREAM_${string}`]: unknown;
}
