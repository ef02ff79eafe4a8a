import { randomUUID } from "node:crypto";
import { appendFileSync, existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import * as z from "zod";
import { errorMessage } from "../../../kernel/model/text.ts";
import { MINUTE, SECOND } from "../../../kernel/model/time.ts";
import { isMacKeyName } from "../../../kernel/model/token/api-key.ts";
import { Client, DEFAULT_DIR, Refused } from "../client.ts";
import { Failure } from "../failure.ts";
import type { CliFeature } from "../features.ts";
import { readJsonFile, writePrivateJson } from "../files.ts";
import { details, show } from "../output.ts";
import { generateSecrets, mintAdminKey } from "../secrets.ts";
import { wrangler } from "../wrangler.ts";
import { CONFIG } from "./environments.ts";
import {
  configuredResources,
  deployedSecrets,
  ensureBucket,
  ensureDatabase,
  type Resources,
  uploadWorker,
} from "./resources.ts";

/** Cloudflare may keep a running Durable Object on its old version and secrets for five minutes. */
const ROLL_OUT = 6 * MINUTE;

/** What holds on Cloudflare and not under `countersign dev`. */
const PLATFORM_NOTES = [
  "A Worker cannot call an IP address. Give every upstream and receiver a host name.",
  "Cloudflare's Browser Integrity Check blocks Python's urllib with error 1010. Have it send a User-Agent of its own, or turn the check off for the gateway's host name.",
];
const SUBDOMAIN_NOTE =
  "A new account has no workers.dev subdomain. Register one in Cloudflare's dashboard first.";

export interface DeployFlags {
  dryRun?: boolean;
  recover?: boolean;
  admin: string;
  url?: string;
  env?: string;
}

const adminFileSchema = z.object({ admin: z.string(), admin_key: z.string(), linked: z.boolean() });
type AdminFile = z.infer<typeof adminFileSchema>;

const say = (step: string): void => console.error(step);

/** Sets only the secrets that are missing: replacing the signing or MAC key would cut off receipts and keys. */
async function ensureSecrets(
  resources: Resources,
  adminFile: string,
  { admin, recover }: DeployFlags,
): Promise<string[]> {
  const present = (await deployedSecrets(resources)).map((name) => (isMacKeyName(name) ? "MAC_KEY" : name));
  const wanted: Record<string, string> = Object.fromEntries(
    Object.entries(generateSecrets()).filter(([name]) => !present.includes(name)),
  );
  if (recover || !present.includes("ADMIN_KEY_HASH")) {
    // The MAC key cannot be read back, so the gateway knows this one key by its hash alone.
    const { key, ADMIN_KEY_HASH } = mintAdminKey(randomUUID(), admin);
    wanted.ADMIN_KEY_HASH = ADMIN_KEY_HASH;
    mkdirSync(DEFAULT_DIR, { recursive: true, mode: 0o700 });
    // Saved first, so that a crash cannot leave a key that nobody has.
    writePrivateJson(adminFile, { admin, admin_key: key, linked: false });
  }
  if (Object.keys(wanted).length > 0)
    await wrangler(["secret", "bulk", ...resources.envArgs], { input: JSON.stringify(wanted) });
  return Object.keys(wanted);
}

async function awaitSignInLink(
  url: string,
  { admin, admin_key }: AdminFile,
  signInLink: NonNullable<CliFeature["signInLink"]>,
): Promise<string> {
  say(`Waiting for ${url} to know the admin key …`);
  for (const deadline = Date.now() + ROLL_OUT; ; await setTimeout(2 * SECOND)) {
    try {
      return await signInLink(new Client(url, admin_key), admin);
    } catch (error) {
      if (error instanceof Refused && error.code === "approval_pending") {
        throw new Failure(
          `The admin key works, and its sign-in link waits for admin_quorum. ${error.detail}`,
        );
      }
      if (Date.now() < deadline) continue;
      const advice = `Run this again; if "${admin}" was deactivated, with --recover --admin NEW_ID.`;
      throw new Failure(`It is deployed, but gave no sign-in link. ${errorMessage(error)}\n${advice}`);
    }
  }
}

async function dryRun(
  { worker, database, bucket, envArgs, missingSection, warnings }: Resources,
  { recover, admin, env }: DeployFlags,
): Promise<void> {
  // Every environment has the same code.
  const built = await wrangler(["deploy", "--dry-run", ...(missingSection ? ["--env="] : envArgs)]);
  const size = /Total Upload: (.*)/.exec(built)?.[1];
  const steps = [
    ...(missingSection ? [`Add [env.${env}] to ${CONFIG}.`] : []),
    `Create the D1 database "${database}" and the R2 bucket "${bucket}", unless they exist.`,
    "Apply the D1 migrations that are new.",
    `Upload the Worker "${worker}" (${size}).`,
    "Generate and upload SIGNING_KEY and MAC_KEY, unless they are set.",
    `${recover ? "Give" : "The first time, give"} "${admin}" a new admin key, and print a single-use sign-in link.`,
  ];
  const notes = [SUBDOMAIN_NOTE, ...PLATFORM_NOTES];
  show({ dry_run: true, steps, notes, warnings }, () =>
    [
      "The Worker builds. Nothing was sent. A deployment would:",
      ...steps.map((step) => `- ${step}`),
      "",
      ...notes,
    ].join("\n"),
  );
}

/** Every step is idempotent, so running it again finishes or updates a deployment. */
export async function deploy(flags: DeployFlags, features: CliFeature[]): Promise<void> {
  const resources = await configuredResources(flags.env);
  for (const warning of resources.warnings) say(`Warning: ${warning}`);
  if (flags.dryRun) return dryRun(resources, flags);
  const { worker, database, bucket, envArgs, missingSection } = resources;
  if (missingSection) {
    appendFileSync(CONFIG, missingSection);
    say(`${CONFIG}: added [env.${flags.env}]`);
  }
  say(`D1 database ${database}: ${(await ensureDatabase(database)) ? "created" : "exists"}`);
  say(`R2 bucket ${bucket}: ${(await ensureBucket(bucket)) ? "created" : "exists"}`);
  await wrangler(["d1", "migrations", "apply", "DB", "--remote", ...envArgs]);
  say("D1 migrations: applied");
  const uploadedTo = await uploadWorker(resources);
  say(`Worker ${worker}: uploaded`);
  const adminFile = join(DEFAULT_DIR, `deployed-${worker}.json`);
  say(`Secrets set: ${(await ensureSecrets(resources, adminFile, flags)).join(", ") || "none was missing"}`);

  const url = flags.url ?? uploadedTo;
  if (!url)
    throw new Failure("It is deployed, but wrangler named no address for it. Run this again with --url.");
  const admin = existsSync(adminFile) ? readJsonFile(adminFile, adminFileSchema, "as deploy wrote it") : null;
  const signInLink = features.find((feature) => feature.signInLink)?.signInLink;
  const link = admin && !admin.linked && signInLink ? await awaitSignInLink(url, admin, signInLink) : null;
  if (link) writePrivateJson(adminFile, { ...admin, linked: true });
  const next = [
    `${["npx wrangler secret put UPSTREAM_…", ...envArgs].join(" ")}, for each credential`,
    "countersign policy apply policy.yaml",
    "countersign doctor",
  ];
  show(
    {
      url,
      enrolment_url: link,
      admin_key_file: admin && adminFile,
      notes: PLATFORM_NOTES,
      warnings: resources.warnings,
    },
    () =>
      details({
        COUNTERSIGN_URL: url,
        COUNTERSIGN_KEY: admin && `admin_key in ${adminFile}`,
        "Sign in, once": link,
        Next: link ? next : null,
        Note: PLATFORM_NOTES,
      }),
  );
}
