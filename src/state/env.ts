/** What a Durable Object of ours offers over RPC. `links.ts` gives the calls their types. */
export interface Askable {
  ask(name: string, input: unknown, epoch?: number): Promise<unknown>;
}

export interface Env {
  CONTROL: DurableObjectNamespace<Askable & Rpc.DurableObjectBranded>;
  SHARD: DurableObjectNamespace<Askable & Rpc.DurableObjectBranded>;
  DB: D1Database;
  BUCKET: R2Bucket;
  GATEWAY: string;
  SHARDS: string;
  /** An Ed25519 private key, as a JWK. */
  SIGNING_KEY?: string;
  /** Authenticates API keys before any state is read. */
  MAC_KEY?: string;
  /** `<id> <key hash>`. Each new value gives that admin that key, once. */
  ADMIN_KEY_HASH?: string;
  [upstreamSecret: `UPSTREAM_${string}`]: unknown;
}
