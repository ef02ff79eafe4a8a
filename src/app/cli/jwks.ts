import { jwksSchema, type TrustedKeys, trustKeys } from "../../kernel/model/token/signing.ts";
import type { Client } from "./client.ts";
import { readJsonFile } from "./files.ts";

export function readJwks(path: string): TrustedKeys {
  return trustKeys(readJsonFile(path, jwksSchema, "a JWKS of Ed25519 keys"));
}

export async function fetchJwks(client: Client): Promise<TrustedKeys> {
  return trustKeys(jwksSchema.parse(await client.jwks()));
}
