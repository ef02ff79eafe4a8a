import { join } from "node:path";
import * as z from "zod";
import type { MacKeyUse } from "../../../kernel/control/restore/key-changes.ts";
import { isMacKeyName } from "../../../kernel/model/token/api-key.ts";
import { publicJwkSchema, retiredKeysSchema } from "../../../kernel/model/token/signing.ts";
import { type Client, connect } from "../client.ts";
import { devSecretsSchema } from "../dev/dev-secrets.ts";
import { Failure, wrongUse } from "../failure.ts";
import { readJsonFile, writePrivateJson } from "../files.ts";
import { show } from "../output.ts";
import { mintAdminKey, nextMacSecret, nextSigningSecrets } from "../secrets.ts";

export interface SecretFlags {
  dir: string;
  print?: boolean;
  force?: boolean;
}

/** New values by name. Null deletes a secret, as it does for `wrangler secret bulk`. */
type Changes = Record<string, string | null>;

const datedSchema = publicJwkSchema.extend(retiredKeysSchema.element.partial({ retired_at: true }).shape);

function readLocal(dir: string): z.infer<typeof devSecretsSchema> {
  return readJsonFile(join(dir, "secrets.json"), devSecretsSchema, "the secrets of a local gateway");
}

function changeLocal(dir: string, changes: Changes, adminKey?: string): void {
  const local = readLocal(dir);
  const secrets = Object.entries({ ...local.secrets, ...changes }).filter(([, value]) => value !== null);
  const file = join(dir, "secrets.json");
  writePrivateJson(file, { admin_key: adminKey ?? local.admin_key, secrets: Object.fromEntries(secrets) });
  const changed = Object.keys(changes);
  show({ file, changed }, () => `Changed ${changed.join(", ")} in ${file}. Restart the gateway to use them.`);
}

function print(changes: Changes): void {
  if (process.stdout.isTTY)
    throw wrongUse("--print writes secrets. Pipe it: … --print | npx wrangler secret bulk");
  console.log(JSON.stringify(changes));
}

/** The local gateway's keys must never end up in a deployed one's secrets. */
function connectDeployed(): Client {
  if (!process.env.COUNTERSIGN_URL)
    throw wrongUse("--print needs COUNTERSIGN_URL to name the deployed gateway.");
  return connect();
}

export async function rotateSigningKey(flags: SecretFlags): Promise<void> {
  if (flags.print) {
    // A deployed secret cannot be read back, and only the public halves are needed.
    const jwks = await connectDeployed().jwks();
    return print(nextSigningSecrets(z.object({ keys: z.array(datedSchema).min(1) }).parse(jwks).keys));
  }
  const { SIGNING_KEY = "{}", RETIRED_KEYS = "[]" } = readLocal(flags.dir).secrets;
  const keys = [
    datedSchema.parse(JSON.parse(SIGNING_KEY)),
    ...retiredKeysSchema.parse(JSON.parse(RETIRED_KEYS)),
  ];
  changeLocal(flags.dir, nextSigningSecrets(keys));
}

export function rotateMacKey(flags: SecretFlags): void {
  const { name, value } = nextMacSecret();
  if (flags.print) print({ [name]: value });
  else {
    // The local admin key is replaced too, or it would stop working when the old MAC key is retired.
    const { key, ADMIN_KEY_HASH } = mintAdminKey(value);
    changeLocal(flags.dir, { [name]: value, ADMIN_KEY_HASH }, key);
  }
}

/** Deletes all MAC keys but the newest. The running gateway knows which API keys would stop working. */
export async function retireMacKeys(flags: SecretFlags): Promise<void> {
  const client = flags.print ? connectDeployed() : connect();
  const { mac_keys, older_api_keys } = await client.get<MacKeyUse>("/secrets/mac");
  const [newest = "", ...older] = mac_keys;
  if (older.length === 0) throw new Failure("The running gateway has only one MAC key. Rotate it first.");
  if (!flags.print && !(newest in readLocal(flags.dir).secrets))
    throw wrongUse(
      `The gateway at ${client.url} does not run on ${flags.dir}. Set COUNTERSIGN_DIR, or use --print.`,
    );
  if (older_api_keys.length > 0 && !flags.force) {
    const keys = older_api_keys.map(({ principal, key_id }) => `  ${principal} ${key_id}`);
    const message = [
      "These API keys would stop working. Replace and revoke them, or add --force:",
      ...keys,
    ].join("\n");
    throw new Failure(message, 1, { error: { message, older_api_keys } });
  }
  const changes = Object.fromEntries(older.filter(isMacKeyName).map((name) => [name, null]));
  if (flags.print) print(changes);
  else changeLocal(flags.dir, changes);
}
