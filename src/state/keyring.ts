import { createSigner, type PublishedJwk, privateJwkSchema, type Signer } from "../core/token/signing.ts";
import type { Env } from "./env.ts";

export interface Keyring {
  signer: Signer;
  /** Every key that a receipt may be signed with. */
  published: PublishedJwk[];
  /** The keys whose tokens are honoured. */
  tokenKeys: PublishedJwk[];
  /** Mints API keys. */
  macKey: string;
  /** Every key that an API key may be authenticated with. */
  macKeys: string[];
}

/** Its message names the secret and never holds its value, so it may be shown to a caller. */
export class SecretFault extends Error {}

const MIN_MAC_KEY_LENGTH = 32;
const keyrings = new WeakMap<Env, Keyring>();

function readSigner(text: string | undefined): Signer {
  if (!text) throw new SecretFault("The gateway's secret SIGNING_KEY is not set.");
  try {
    return createSigner(privateJwkSchema.parse(JSON.parse(text)));
  } catch {
    throw new SecretFault("The gateway's secret SIGNING_KEY is not an Ed25519 private key in JWK form.");
  }
}

export function keyringOf(env: Env): Keyring {
  let keyring = keyrings.get(env);
  if (!keyring) {
    const signer = readSigner(env.SIGNING_KEY);
    if (!env.MAC_KEY || env.MAC_KEY.length < MIN_MAC_KEY_LENGTH) {
      throw new SecretFault(
        `The gateway's secret MAC_KEY is not set, or is shorter than ${MIN_MAC_KEY_LENGTH} characters.`,
      );
    }
    const published = [signer.publicJwk];
    keyring = { signer, published, tokenKeys: published, macKey: env.MAC_KEY, macKeys: [env.MAC_KEY] };
    keyrings.set(env, keyring);
  }
  return keyring;
}
