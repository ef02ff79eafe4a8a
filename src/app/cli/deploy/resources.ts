import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { wrongUse } from "../failure.ts";
import { readText } from "../files.ts";
import { tryWrangler, wrangler } from "../wrangler.ts";

const CONFIG = "wrangler.toml";
/** Cloudflare's error code for "the specified bucket does not exist". */
const NO_SUCH_BUCKET = "10006";

export interface Resources {
  worker: string;
  database: string;
  bucket: string;
}

export async function configuredResources(): Promise<Resources> {
  if (!existsSync(CONFIG)) throw wrongUse(`There is no ${CONFIG} here. Run \`countersign init\` first.`);
  const { experimental_readRawConfig } = await import("wrangler");
  const { name, d1_databases, r2_buckets } = experimental_readRawConfig({ config: CONFIG }).rawConfig;
  const database = d1_databases?.find(({ binding }) => binding === "DB")?.database_name;
  const bucket = r2_buckets?.find(({ binding }) => binding === "BUCKET")?.bucket_name;
  if (name && database && bucket) return { worker: name, database, bucket };
  throw wrongUse(
    `${CONFIG} must have a name, the D1 binding DB and the R2 binding BUCKET, as \`countersign init\` writes it.`,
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

/** Uploads the Worker, and returns its address if wrangler names one. */
export async function uploadWorker(): Promise<string | undefined> {
  const dir = mkdtempSync(join(tmpdir(), "countersign-deploy-"));
  try {
    const report = join(dir, "report.jsonl");
    await wrangler(["deploy"], { env: { WRANGLER_OUTPUT_FILE_PATH: report } });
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

export async function deployedSecrets(): Promise<string[]> {
  const secrets: { name: string }[] = JSON.parse(await wrangler(["secret", "list", "--format", "json"]));
  return secrets.map(({ name }) => name);
}
