import { existsSync } from "node:fs";
import { join } from "node:path";
import { parseEnv } from "node:util";
import * as z from "zod";
import { keptInFile, readText } from "../files.ts";
import { generateSecrets, mintAdminKey } from "../secrets.ts";

export const devSecretsSchema = z.object({
  admin_key: z.string(),
  secrets: z.record(z.string(), z.string()),
});

/** The local gateway's own secrets and its admin's key, generated at the first start. */
export function devSecrets(dir: string): z.infer<typeof devSecretsSchema> {
  return keptInFile(join(dir, "secrets.json"), devSecretsSchema, () => {
    const secrets = generateSecrets();
    const { key, ADMIN_KEY_HASH } = mintAdminKey(secrets.MAC_KEY);
    return { admin_key: key, secrets: { ...secrets, ADMIN_KEY_HASH } };
  });
}

/** `UPSTREAM_*` from `.dev.vars`, and from the environment, which wins. */
export function upstreamSecrets(): Record<string, string> {
  const all = { ...(existsSync(".dev.vars") && parseEnv(readText(".dev.vars"))), ...process.env };
  return Object.fromEntries(
    Object.entries(all).flatMap(([name, value]) =>
      name.startsWith("UPSTREAM_") && value ? [[name, value]] : [],
    ),
  );
}
