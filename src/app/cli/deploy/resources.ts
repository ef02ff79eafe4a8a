import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Failure, wrongUse } from "../failure.ts";
import { readText } from "../files.ts";
import { tryWrangler, wrangler } from "../wrangler.ts";
import { bucketOf, CONFIG, checkApart, databaseOf, environmentOf, newSection } from "./environments.ts";

/** Cloudflare's error code for "the specified bucket does not exist". */
const NO_SUCH_BUCKET = "10006";
const STRICTLY_PUBLIC = "global_fetch_strictly_public";
/** Wrangler's words when it finds none, and the API's error code when an upload needs one. */
const NO_SUBDOMAIN = /register a workers\.dev subdomain|\[code: 10063\]/;

export interface Resources {
  worker: string;
  database: string;
  bucket: string;
  /** Chooses the environment in a wrangler command. */
  envArgs: string[];
  /** The environment's section, if the configuration has yet to get it. */
  missingSection?: string;
  /** The compatibility flags to upload with. */
  flags: string[];
  /** What is unsafe in the configuration. */
  warnings: string[];
}

export async function configuredResources(env: string | undefined): Promise<Resources> {
  if (!existsSync(CONFIG)) throw wrongUse(`There is no ${CONFIG} here. Run \`countersign init\` first.`);
  const { experimental_readRawConfig } = await import("wrangler");
  const config = experimental_readRawConfig({ config: CONFIG }).rawConfig;
  const added =
    env === undefined || Object.hasOwn(config.env ?? {}, env) ? undefined : newSection(config, env);
  if (env && added) config.env = { ...config.env, [env]: added.environment };
  checkApart(config, env);
  const environment = environmentOf(config, env);
  const { name, compatibility_flags = [], observability, durable_objects } = environment;
  const database = databaseOf(environment)?.database_name;
  const bucket = bucketOf(environment);
  // `init` never rewrites the file, so one from release 0.1.0 has neither setting.
  const isChosen = compatibility_flags.some((flag) =>
    [STRICTLY_PUBLIC, "global_fetch_private_origin"].includes(flag),
  );
  const flags = isChosen ? compatibility_flags : [...compatibility_flags, STRICTLY_PUBLIC];
  const logsUrls =
    (observability?.logs?.enabled ?? observability?.enabled) &&
    observability?.logs?.invocation_logs !== false;
  const warnings = logsUrls
    ? [
        `Invocation logs record URLs, which can hold keys. In ${CONFIG}, set invocation_logs = false under [observability.logs].`,
      ]
    : [];
  const hasObjects = ["CONTROL", "SHARD"].every((wanted) =>
    durable_objects?.bindings?.some((one) => one.name === wanted),
  );
  if (name && database && bucket && hasObjects)
    return {
      worker: name,
      database,
      bucket,
      envArgs: env ? ["--env", env] : [],
      missingSection: added?.text,
      flags,
      warnings,
    };
  throw wrongUse(
    env && !added
      ? `[env.${env}] in ${CONFIG} must have its own bindings CONTROL, SHARD, DB and BUCKET. Delete the section, and deploy will write it.`
      : `${CONFIG} must have a name and the bindings CONTROL, SHARD, DB and BUCKET, as \`countersign init\` writes it.`,
  );
}

/** Returns whether it had to create the database. */
export async function ensureDatabase(name: string): Promise<boolean> {
  const databases: { name: string }[] = JSON.parse(await wrangler(["d1", "list", "--json"]));
  if (databases.some((database) => database.name === name)) return false;
  await wrangler(["d1", "create", name, "--update-config=false"]);
  return true;
}

export async function ensureBucket(name: string): Promise<boolean> {
  const info = ["r2", "bucket", "info", name, "--json"];
  const { ok, stderr } = await tryWrangler(info);
  if (ok) return false;
  const isMissing = stderr.includes(NO_SUCH_BUCKET);
  await wrangler(isMissing ? ["r2", "bucket", "create", name, "--update-config=false"] : info);
  return isMissing;
}

function explainUpload(error: unknown): never {
  if (!(error instanceof Failure) || !NO_SUBDOMAIN.test(error.message)) throw error;
  throw new Failure(
    `This account has no workers.dev subdomain yet. Register one under Workers & Pages in Cloudflare's dashboard, then run this again.\n\n${error.message}`,
  );
}

/** Uploads the Worker, and returns its address if wrangler names one. */
export async function uploadWorker({ flags, envArgs }: Resources): Promise<string | undefined> {
  const dir = mkdtempSync(join(tmpdir(), "countersign-deploy-"));
  try {
    const report = join(dir, "report.jsonl");
    const env = { WRANGLER_OUTPUT_FILE_PATH: report };
    await wrangler(["deploy", ...envArgs, "--compatibility-flags", ...flags], { env }).catch(explainUpload);
    const targets: string[] = readText(report)
      .trim()
      .split("\n")
      .flatMap((line) => JSON.parse(line).targets ?? []);
    const domain = targets.find((target) => target.includes("(custom domain"))?.split(" ")[0];
    return domain ? `https://${domain}` : targets.find((target) => target.startsWith("https://"));
  } finally {
    rmSync(dir, { recursive: true });
  }
}

export async function deployedSecrets({ envArgs }: Resources): Promise<string[]> {
  const secrets: { name: string }[] = JSON.parse(
    await wrangler(["secret", "list", "--format", "json", ...envArgs]),
  );
  return secrets.map(({ name }) => name);
}
