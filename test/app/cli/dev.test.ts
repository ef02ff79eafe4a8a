import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { claimStateDir } from "../../../src/app/cli/dev/state-dir.ts";
import { callerOf, rawRequest } from "../../support/caller.ts";
import { BIN, countersign } from "../../support/cli.ts";
import { temporaryDir } from "../../support/gateway.ts";
import { paymentsPolicy, refund } from "../../support/payments.ts";
import { run } from "../../support/programs.ts";
import { startUpstream } from "../../support/upstream.ts";

const env = { ...process.env, COUNTERSIGN_URL: "", COUNTERSIGN_KEY: "" };

function emptyFolder() {
  const cwd = temporaryDir();
  onTestFinished(() => rmSync(cwd, { recursive: true, maxRetries: 5 }));
  return cwd;
}

async function startDev(cwd, ...flags) {
  const child = spawn(process.execPath, [BIN, "dev", "--port", "0", ...flags], { cwd, env });
  const dev = { output: "", stop: (signal) => Promise.all([exited, child.kill(signal)]) };
  const exited = once(child, "exit");
  onTestFinished(() => dev.stop());
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      dev.output += chunk;
    });
  }
  await expect.poll(() => dev.output, { timeout: 60_000 }).toContain("is running at");
  return Object.assign(dev, JSON.parse(readFileSync(join(cwd, ".countersign", "dev.json"), "utf8")));
}

test("the commands that a first start prints, pasted in order, show the whole tour", async () => {
  const cwd = emptyFolder();
  const dev = await startDev(cwd);
  await expect.poll(() => dev.output).toContain("keys.json\n");
  const tour = dev.output.slice(0, dev.output.lastIndexOf("keys.json\n") + "keys.json".length);
  const script = tour
    .match(/^ {4}.*/gm)
    .join("\n")
    .replaceAll("npx countersign", `"${process.execPath}" "${BIN}"`);
  const { stdout } = await promisify(execFile)("bash", ["-e", "-c", script], { cwd, env });
  const seen = stdout.match(/"amount":\d+,"status":"succeeded"|"code":"\w+"|^Approved|^The kill is on|^OK/gm);
  const [ran, waits] = [(amount) => `"amount":${amount},"status":"succeeded"`, '"code":"approval_pending"'];
  expect(seen).toEqual([
    ran(1200),
    waits,
    "Approved",
    waits,
    ran(9000),
    waits,
    "The kill is on",
    '"code":"killed"',
    "OK",
  ]);
});

test("state and the admin key survive kill -9, and --policy and .dev.vars are read as editors save them", async () => {
  const [cwd, upstream] = [emptyFolder(), await startUpstream()];
  onTestFinished(upstream.close);
  const save = (name, text) => writeFileSync(join(cwd, name), `\uFEFF${text.replaceAll("\n", "\r\n")}`);
  save("policy.yaml", paymentsPolicy(upstream.url));
  save(".dev.vars", 'UPSTREAM_PAY="from the file"\n');
  const first = await startDev(cwd, "--policy", "policy.yaml");
  const agent = (
    await countersign(["principals", "add", "bot", "--kind", "agent", "--role", "support", "--json"], { cwd })
  ).json;
  expect(await countersign(["dev", "--port", "0"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("is running a gateway"),
  });

  await first.stop("SIGKILL");
  save("policy.yaml", paymentsPolicy(upstream.url).replace("> 5000", "> 10"));
  const second = await startDev(cwd, "--policy", "policy.yaml");
  expect(second.admin_key).toBe(first.admin_key);
  expect([
    (await refund(callerOf(second, agent), 10)).status,
    (await refund(callerOf(second, agent), 11)).status,
  ]).toEqual([200, 428]);
  expect(upstream.received).toMatchObject([{ headers: { authorization: "Bearer from the file" } }]);
});

test("an old lock whose process id is now another process's does not stop the start", async () => {
  const cwd = emptyFolder();
  mkdirSync(join(cwd, ".countersign"));
  writeFileSync(join(cwd, ".countersign", "lock"), String(process.pid));
  writeFileSync(join(cwd, "policy.yaml"), "gateway: acme\n");
  const dev = await startDev(cwd, "--policy", "policy.yaml");
  expect((await rawRequest(dev.url, "/gate/health")).status).toBe(200);
  expect(dev.output).not.toContain("Warning");
});

test("nor does one with the process's own id, though a folder that it really holds is refused", () => {
  const dir = emptyFolder();
  writeFileSync(join(dir, "lock"), String(process.pid));
  const release = claimStateDir(dir);
  expect(() => claimStateDir(dir)).toThrow(`Process ${process.pid} is running a gateway`);
  release();
  claimStateDir(dir)();
});

test("ending `npm start` by its id ends the gateway", async () => {
  const dir = emptyFolder();
  writeFileSync(join(dir, "policy.yaml"), "gateway: acme\n");
  const flags = ["--policy", join(dir, "policy.yaml"), "--dir", dir, "--port", "0"];
  const npm = spawn("npm", ["start", "--", ...flags], { cwd: join(BIN, "..", ".."), env, stdio: "ignore" });
  onTestFinished(() => npm.kill());
  await expect.poll(() => existsSync(join(dir, "dev.json")), { timeout: 60_000 }).toBe(true);
  const { url } = JSON.parse(readFileSync(join(dir, "dev.json"), "utf8"));
  const health = () =>
    rawRequest(url, "/gate/health").then(
      ({ status }) => status,
      ({ code }) => code,
    );
  expect(await health()).toBe(200);
  npm.kill();
  await expect.poll(health).toBe("ECONNREFUSED");
});

const curl = async (cwd, ...args) => (await run("curl", ["-sS", ...args], { cwd })).stdout;

test("--https serves the address that --host names, and keeps its certificate", async () => {
  const [cwd, upstream] = [emptyFolder(), await startUpstream()];
  onTestFinished(upstream.close);
  writeFileSync(join(cwd, "policy.yaml"), paymentsPolicy(upstream.url));
  const first = await startDev(cwd, "--policy", "policy.yaml", "--host", "0.0.0.0", "--https");
  const certificate = readFileSync(first.certificate, "utf8");
  const added = ["principals", "add", "bot", "--kind", "agent", "--role", "support", "--json"];
  const { key } = (await countersign(added, { cwd })).json;
  const large = ["-u", `${key}:`, "-d", "charge=ch_1&amount=9000", "--cacert", first.certificate];
  const { error } = JSON.parse(await curl(cwd, ...large, `${first.https_url}/proxy/pay/v1/refunds`));
  expect(error.approval_url).toMatch(new RegExp(`^${first.https_url}/gate/console/`));
  await first.stop();

  const own = ["--cert", first.certificate, "--key", join(cwd, ".countersign", "key.pem")];
  for (const flags of [["--https"], own]) {
    const again = await startDev(cwd, "--policy", "policy.yaml", ...flags);
    expect(readFileSync(again.certificate, "utf8")).toBe(certificate);
    expect(await curl(cwd, "--cacert", again.certificate, `${again.https_url}/gate/health`)).toContain("ok");
    await again.stop();
  }
});

test("--service runs other Workers, from a module or from a wrangler file with its own variables", async () => {
  const cwd = emptyFolder();
  mkdirSync(join(cwd, "billing"));
  const files = {
    "billing/main.ts": `export default {
      fetch: async (request: Request, env) => Response.json([env.NAME, await request.text(), request.headers.get("authorization")]),
    };`,
    "billing/wrangler.jsonc":
      '{ "name": "b", "main": "main.ts", "compatibility_date": "2026-01-01", "vars": { "NAME": "own" } }',
    "policy.yaml": `gateway: acme
upstreams:
  a: { adapter: service, binding: UPSTREAM_A, operations: { credit: { match: POST /credits } } }
  b: { adapter: service, binding: UPSTREAM_B, operations: { credit: { match: POST /credits } } }
rules: [{ id: all, operations: ["*"], decision: ALLOW }]`,
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(cwd, name), text);
  const services = ["--service", "UPSTREAM_A=billing", "--service", "UPSTREAM_B=billing/main.ts"];
  const dev = await startDev(cwd, "--policy", "policy.yaml", ...services);
  const agent = callerOf(
    dev,
    (await countersign(["principals", "add", "bot", "--kind", "agent", "--json"], { cwd })).json,
  );
  const credit = async (name) => (await agent.send(`/proxy/${name}/credits`, { json: 5 })).json;
  expect([await credit("a"), await credit("b")]).toEqual([
    ["own", "5", null],
    [null, "5", null],
  ]);
});

test.each([
  [["--service", "BILLING=main.ts"], "UPSTREAM_NAME=PATH"],
  [["--service", "UPSTREAM_A=."], "cannot be built: it has no wrangler.json"],
  [["--cert", "cert.pem"], "--cert and --key together"],
  [["--cert", BIN, "--key", BIN], "not a certificate and its key"],
])("dev %j does not start, and says why", async (flags, reason) => {
  const { code, stderr } = await countersign(["dev", "--port", "0", ...flags], { cwd: emptyFolder() });
  expect([code > 0, stderr]).toEqual([true, expect.stringContaining(reason)]);
});

test("a bad policy stops the start, with its line", async () => {
  const cwd = emptyFolder();
  writeFileSync(join(cwd, "policy.yaml"), "gateway: acme\nrulez: []\n");
  expect(await countersign(["dev", "--policy", "policy.yaml"], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/line 2.*"rules"/),
  });
  expect(existsSync(join(cwd, ".countersign"))).toBe(false);
});

test("the demo takes the tour by itself", async () => {
  const { code, json } = await countersign(["demo", "--json"], { cwd: emptyFolder() });
  expect([code, json.steps.map(({ upstream_refunds }) => upstream_refunds)]).toEqual([
    0,
    [1, 1, 1, 1, 2, 2, 2, 2, 2],
  ]);
});
