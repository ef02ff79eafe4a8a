import type { JWK } from "jose";
import * as z from "zod";
import { MINUTE, SECOND } from "../kernel/model/time.ts";

const KEEP_FOR = 5 * MINUTE;
/** Anyone can send an unknown key id, so that may cause a fetch only this often. */
const REFETCH_AFTER = 10 * SECOND;
/** Long enough for a rotation to reach every isolate of the gateway. */
const RETIRED_GRACE = 5 * MINUTE;

const keySchema = z.object({
  kty: z.literal("OKP"),
  crv: z.literal("Ed25519"),
  x: z.string(),
  kid: z.string(),
  retired_at: z.string().nullish(),
});
const jwksSchema = z.object({ keys: z.array(keySchema) });
type Key = z.infer<typeof keySchema>;

/** The address of the gateway's `/.well-known/jwks.json`, or its content. */
export type KeySource = string | URL | { keys: object[] };

async function fetchKeys(url: string | URL): Promise<Key[]> {
  const reply = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(5 * SECOND) });
  if (!reply.ok) throw new Error(`The gateway's keys at ${url} answered ${reply.status}.`);
  return jwksSchema.parse(await reply.json()).keys;
}

/** Gives the look-up of a key by its id. That throws when the keys cannot be had. */
export function gatewayKeys(source: KeySource): (kid: unknown) => Promise<JWK | undefined> {
  const url = typeof source === "string" || source instanceof URL ? new URL(source) : null;
  let keys = url ? [] : jwksSchema.parse(source).keys;
  let fetchedAt = Number.NEGATIVE_INFINITY;
  return async (kid) => {
    const find = (): Key | undefined => keys.find((key) => key.kid === kid);
    // Only the result is shared: in a Worker, one request cannot wait on another's fetch.
    if (url && Date.now() - fetchedAt > (find() ? KEEP_FOR : REFETCH_AFTER)) {
      keys = await fetchKeys(url);
      fetchedAt = Date.now();
    }
    const key = find();
    // Retired keys stay listed for the sake of old receipts.
    return key?.retired_at && !(Date.now() < Date.parse(key.retired_at) + RETIRED_GRACE) ? undefined : key;
  };
}
