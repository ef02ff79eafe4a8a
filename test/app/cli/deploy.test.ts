import { readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { bundleWorker } from "../../../src/app/cli/dev/bundle.ts";
import { startLocalGateway } from "../../../src/app/cli/dev/local-gateway.ts";
import { countersign } from "../../support/cli.ts";
import { startCloudflareApi } from "../../support/cloudflare-api.ts";
import { temporaryDir } from "../../support/gateway.ts";

const [cwd, dir] = [temporaryDir(), temporaryDir()];
// The port is taken first, as the command needs the address before anything is uploaded.
let running = await startLocalGateway({
  dir: join(dir, "port"),
  port: 0,
  name: "port",
  vars: {},
  script: await bundleWorker(),
  onLog() {},
});
const { url } = running;

/** Runs what wrangler really uploaded, with the variables and secrets that it really set. */
const cloudflare = await startCloudflareApi(async ({ uploads, secrets }) => {
  const { script, metadata } = uploads.at(-1);
  const vars = Object.fromEntries(
    metadata.bindings.flatMap(({ name, text }) => (text ? [[name, text]] : [])),
  );
  await running.stop();
  running = await startLocalGateway({
    dir,
    port: Number(new URL(url).port),
    name: "",
    script,
    vars: { ...vars, ...secrets },
    onLog() {},
  });
});

afterAll(async () => {
  await running.stop();
  cloudflare.close();
  for (const folder of [cwd, dir]) rmSync(folder, { recursive: true });
});

const deploy = (...flags) =>
  countersign(["deploy", "--url", url, "--json", ...flags], { cwd, env: cloudflare.env });
const keyFile = join(cwd, ".countersign", "deployed-acme.json");
const adminKey = () => JSON.parse(readFileSync(keyFile, "utf8")).admin_key;
const as = (key, ...args) => countersign([...args, "--json"], { cwd, gateway: { url }, as: { key } });

test("init keeps a file that is there, and a dry run sends nothing", async () => {
  writeFileSync(join(cwd, ".dev.vars"), "UPSTREAM_MINE=1\n");
  expect((await countersign(["init", "--name", "acme", "--json"], { cwd })).json).toEqual({
    written: ["policy.yaml", "wrangler.toml"],
    kept: [".dev.vars"],
  });
  expect(readFileSync(join(cwd, ".dev.vars"), "utf8")).toBe("UPSTREAM_MINE=1\n");
  const { steps, notes, warnings } = (await deploy("--dry-run")).json;
  expect(steps.join()).toMatch(/Worker "acme" \(.*gzip/);
  expect([notes.join(), warnings]).toEqual([
    expect.stringMatching(/workers.dev subdomain.*IP address.*urllib/),
    [],
  ]);
  expect(readFileSync(join(cwd, "wrangler.toml"), "utf8")).toContain('["global_fetch_strictly_public"]');
  expect(cloudflare.received).toEqual([]);
});

test("an account with no workers.dev subdomain is told to register one", { timeout: 240_000 }, async () => {
  const fresh = await startCloudflareApi(() => {});
  onTestFinished(fresh.close);
  fresh.account.subdomain = null;
  expect(await countersign(["deploy"], { cwd, env: fresh.env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("This account has no workers.dev subdomain yet"),
  });
});

test("deploy creates everything through wrangler, and doctor names the secret that is left to set", {
  timeout: 240_000,
}, async () => {
  const deployed = await deploy();
  expect(deployed.json.enrolment_url, deployed.stderr).toContain("/gate/console/");
  expect(cloudflare.account).toMatchObject({
    databases: [{ name: "acme" }],
    buckets: [{ name: "acme" }],
    migrations: expect.arrayContaining(["0001_activity.sql"]),
  });
  expect(cloudflare.account.uploads.at(-1).metadata).toMatchObject({
    compatibility_flags: ["global_fetch_strictly_public"],
    observability: { enabled: true, logs: { invocation_logs: false } },
  });
  expect(deployed.json.notes.join()).toMatch(/IP address.*urllib/);
  expect(statSync(keyFile).mode & 0o077).toBe(0);
  for (const secret of [adminKey(), ...Object.values(cloudflare.account.secrets)])
    expect(deployed.stdout + deployed.stderr).not.toContain(secret);

  expect((await as(adminKey(), "policy", "apply", "policy.yaml")).code).toBe(0);
  const doctor = await as(adminKey(), "doctor");
  expect([doctor.code, doctor.json.findings.filter(({ status }) => status !== "ok")]).toMatchObject([
    1,
    [
      { check: "secret UPSTREAM_PAY", status: "failed" },
      ...["support", "support", "finance"].map((role) => ({
        status: "warning",
        detail: expect.stringContaining(`has the role "${role}"`),
      })),
    ],
  ]);
});

test("--recover gives a new admin key, and makes or replaces nothing else", {
  timeout: 240_000,
}, async () => {
  const [lost, { uploads, secrets, ...resources }] = [adminKey(), structuredClone(cloudflare.account)];
  rmSync(keyFile);
  expect((await deploy("--recover")).json.enrolment_url).toContain("/gate/console/");
  expect(cloudflare.account).toMatchObject({
    ...resources,
    secrets: { SIGNING_KEY: secrets.SIGNING_KEY, MAC_KEY: secrets.MAC_KEY },
  });
  expect([(await as(adminKey(), "principals")).code, (await as(lost, "principals")).code]).toEqual([0, 1]);
});

test("a configuration from release 0.1.0 gets the flag, and a warning about its logs", {
  timeout: 240_000,
}, async () => {
  const path = join(cwd, "wrangler.toml");
  const earlier = readFileSync(path, "utf8")
    .replace(/^compatibility_flags.*/m, "")
    .replace(/\[observability\.logs.*/s, "");
  writeFileSync(path, earlier);
  expect((await deploy()).json.warnings).toEqual([expect.stringContaining("invocation_logs = false")]);
  expect(cloudflare.account.uploads.at(-1).metadata.compatibility_flags).toEqual([
    "global_fetch_strictly_public",
  ]);
});
