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
const runUploaded =
  (state) =>
  async ({ uploads, secrets }) => {
    const { script, metadata } = uploads.at(-1);
    const vars = Object.fromEntries(
      metadata.bindings.flatMap(({ name, text }) => (text ? [[name, text]] : [])),
    );
    await running.stop();
    running = await startLocalGateway({
      dir: state,
      port: Number(new URL(url).port),
      name: "",
      script,
      vars: { ...vars, ...secrets },
      onLog() {},
    });
  };
const cloudflare = await startCloudflareApi(runUploaded(dir));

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

test("--env makes a second gateway that has nothing in common with the first", {
  timeout: 240_000,
}, async () => {
  const path = join(cwd, "wrangler.toml");
  const config = `routes = ["gate.acme.example/*"]\n${readFileSync(path, "utf8")}`;
  writeFileSync(path, config);
  expect((await deploy("--env", "staging", "--dry-run")).json.steps.join()).toMatch(
    /Add \[env.staging\].*database "acme-staging".*bucket "acme-staging".*Worker "acme-staging"/,
  );
  expect(readFileSync(path, "utf8")).toBe(config);

  const staging = await startCloudflareApi(runUploaded(join(dir, "staging")));
  onTestFinished(staging.close);
  const productionKey = adminKey();
  const deployed = await countersign(["deploy", "--env", "staging", "--url", url, "--json"], {
    cwd,
    env: staging.env,
  });
  expect(deployed.json.enrolment_url, deployed.stderr).toContain("/gate/console/");
  expect(staging.account).toMatchObject({
    databases: [{ name: "acme-staging" }],
    buckets: [{ name: "acme-staging" }],
    migrations: expect.arrayContaining(["0001_activity.sql"]),
  });
  const { bindings, migrations } = staging.account.uploads.at(-1).metadata;
  expect(
    Object.fromEntries(
      bindings.map((one) => [one.name, one.text ?? one.database_id ?? one.bucket_name ?? one.class_name]),
    ),
  ).toMatchObject({
    GATEWAY: "acme-staging",
    DB: staging.account.databases[0].uuid,
    BUCKET: "acme-staging",
    CONTROL: "Control",
    SHARD: "Shard",
  });
  expect(migrations.new_tag).toBe("v1");
  const asked = staging.received.map((request) => request.url).join("\n");
  expect([/scripts\/acme-staging\/secrets-bulk/.test(asked), /\/acme\b(?!-)|zones/.test(asked)]).toEqual([
    true,
    false,
  ]);
  const { admin_key } = JSON.parse(readFileSync(join(cwd, deployed.json.admin_key_file), "utf8"));
  expect([
    adminKey(),
    (await as(admin_key, "principals")).code,
    (await as(productionKey, "principals")).code,
  ]).toEqual([productionKey, 0, 1]);
});

test.each([
  [
    ['database_name = "acme-staging"', 'database_name = "acme"'],
    ["--env", "staging"],
    /\[env.staging\] shares the D1 database "acme" with the top level/,
  ],
  [
    ['bucket_name = "acme-staging"', 'bucket_name = "acme"'],
    [],
    /the top level shares the R2 bucket "acme" with \[env.staging\]/,
  ],
  [["routes = []", ""], ["--env", "staging"], /shares the route "gate.acme.example\/\*".*routes = \[\]/],
  [[/$/, "\n[env.qa]\nroutes = []\n"], ["--env", "qa"], /must have its own bindings/],
])(
  "an environment that is not apart is refused before anything is sent: %j",
  async (change, flags, message) => {
    const path = join(cwd, "wrangler.toml");
    const config = readFileSync(path, "utf8");
    onTestFinished(() => writeFileSync(path, config));
    writeFileSync(path, config.replace(...change));
    const sent = cloudflare.received.length;
    expect(await countersign(["deploy", ...flags], { cwd, env: cloudflare.env })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    });
    expect(cloudflare.received).toHaveLength(sent);
  },
);
