import * as z from "zod";
import { isMacKeyName } from "../model/token/api-key.ts";
import {
  createSigner,
  type DatedJwk,
  privateJwkSchema,
  retiredKeysSchema,
  type Signer,
  type TrustedKeys,
  thumbprint,
  trustKeys,
} from "../model/token/signing.ts";
import { MAX_TOKEN_LIFE } from "../model/token/token.ts";
import type { Env } from "./env.ts";

export interface Keyring {
  signer: Signer;
  /** Every key that a receipt may be signed with, the current one first. */
  published: DatedJwk[];
  trusted: TrustedKeys;
  /** The keys whose tokens are honoured: a retired one only while a token that it signed can be alive. */
  tokenKeysAt(now: number): DatedJwk[];
  /** Mints API keys. */
  macKey: string;
  /** Every key that an API key may be authenticated with, newest first, and the secrets that hold them. */
  macKeys: string[];
  macKeyNames: string[];
}

/** Its message names the secret and never holds its value, so it may be shown to a caller. */
export class SecretFault extends Error {}

const MIN_MAC_KEY_LENGTH = 32;
const signingKeySchema = privateJwkSchema.extend({ active_from: z.iso.datetime().optional() });

function readSigningKey(text: string | undefined): { signer: Signer; current: DatedJwk } {
  if (!text) throw new SecretFault("The gateway's secret SIGNING_KEY is not set.");
  try {
    const { active_from, ...jwk } = signingKeySchema.parse(JSON.parse(text));
    const signer = createSigner(jwk);
    return { signer, current: { ...signer.publicJwk, active_from } };
  } catch {
    throw new SecretFault("The gateway's secret SIGNING_KEY is not an Ed25519 private key in JWK form.");
  }
}

function readRetiredKeys(text = "[]"): DatedJwk[] {
  try {
    return retiredKeysSchema.parse(JSON.parse(text)).map((retired) => {
      const jwk = { kty: "OKP", crv: "Ed25519", ...retired } as const;
      return { ...jwk, kid: thumbprint(jwk) };
    });
  } catch {
    throw new SecretFault("The gateway's secret RETIRED_KEYS is not a list of {x, active_from, retired_at}.");
  }
}

function readMacKey(env: Env, name: string): string {
  const key: unknown = Reflect.get(env, name);
  if (typeof key === "string" && key.length >= MIN_MAC_KEY_LENGTH) return key;
  throw new SecretFault(
    `The gateway's secret ${name} is not set, or is shorter than ${MIN_MAC_KEY_LENGTH} characters.`,
  );
}

export function readKeyring(env: Env): Keyring {
  const { signer, current } = readSigningKey(env.SIGNING_KEY);
  const published = [current, ...readRetiredKeys(env.RETIRED_KEYS).filter(({ kid }) => kid !== signer.kid)];
  const macKeyNames = Object.keys(env).filter(isMacKeyName).sort().reverse();
  return {
    signer,
    published,
    trusted: trustKeys({ keys: published }),
    tokenKeysAt: (now) =>
      published.filter(({ retired_at }) => !retired_at || now < Date.parse(retired_at) + MAX_TOKEN_LIFE),
    macKey: readMacKey(env, macKeyNames[0] ?? "MAC_KEY"),
    macKeys: macKeyNames.map((name) => readMacKey(env, name)),
    macKeyNames,
  };
}
