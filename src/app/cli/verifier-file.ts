import { existsSync, rmSync } from "node:fs";
import * as z from "zod";
import type { Dimensions } from "../../kernel/model/principal.ts";
import { errorMessage } from "../../kernel/model/text.ts";
import {
  createSigner,
  generateSigningKey,
  privateJwkSchema,
  type Signer,
} from "../../kernel/model/token/signing.ts";
import { Client, Refused } from "./client.ts";
import { wrongUse } from "./failure.ts";
import { readJsonFile, writePrivateJson } from "./files.ts";

const fileSchema = z.object({
  id: z.string(),
  url: z.string(),
  key: z.string(),
  signing_key: privateJwkSchema,
});

/** A verifier's identity and keys, loaded from its key file. */
export interface Verifier {
  id: string;
  signer: Signer;
  client: Client;
}

export interface VerifierRegistration {
  id: string;
  roles: string[];
  dimensions: Dimensions;
}

/** Makes a signing key, registers its public half as `admin`, and keeps both of the verifier's keys in a new file. */
export async function registerVerifier(
  admin: Client,
  registration: VerifierRegistration,
  path: string,
): Promise<{ id: string; kid: string }> {
  if (existsSync(path)) throw wrongUse(`${path} exists, and a key file is never overwritten.`);
  const { id } = registration;
  const signing_key = generateSigningKey();
  const { kid, ...public_key } = createSigner(signing_key).publicJwk;
  // Saved first: an id can never be registered again, so its key must not be lost to a bad path.
  try {
    writePrivateJson(path, { id, url: admin.url, signing_key });
  } catch (error) {
    throw wrongUse(`Cannot write ${path}: ${errorMessage(error)}`);
  }
  const { key } = await admin
    .post<{ key: string }>("/principals", { ...registration, kind: "verifier", public_key })
    .catch((error) => {
      if (error instanceof Refused && error.code !== "unavailable") rmSync(path);
      throw error;
    });
  writePrivateJson(path, { id, url: admin.url, key, signing_key });
  return { id, kid };
}

/** `url` replaces the address that the verifier was registered at. */
export function loadVerifier(path: string, url = process.env.COUNTERSIGN_URL): Verifier {
  const file = readJsonFile(path, fileSchema, "a verifier's key file");
  return {
    id: file.id,
    signer: createSigner(file.signing_key),
    client: new Client(url || file.url, file.key),
  };
}
