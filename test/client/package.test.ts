import { execFile } from "node:child_process";
import { globSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { installClient } from "../support/client-package.ts";
import { startGateway, temporaryDir } from "../support/gateway.ts";
import { PAY_SECRET, paymentsPolicy } from "../support/payments-policy.ts";
import { startUpstream } from "../support/upstream.ts";

const ROOT = join(import.meta.dirname, "..", "..");
const cwd = temporaryDir();
const run = async (command, ...args) => (await promisify(execFile)(command, args, { cwd })).stdout;
const node = (script, ...args) => run(process.execPath, "--input-type=module", "-e", script, ...args);

beforeAll(() => installClient(cwd), 300_000);
afterAll(() => rmSync(cwd, { recursive: true }));

test("countersign-client takes under 5 MB of disk with its dependencies", async () => {
  const kibibytes = Number.parseInt(await run("du", "-sk", "node_modules"), 10);
  expect(kibibytes * 1024).toBeLessThan(5_000_000);
});

test("it has nothing of the gateway but a few files of the model", () => {
  const files = globSync("**/*.js", { cwd: join(cwd, "node_modules", "countersign-client", "dist") });
  const borrowed = files.filter((file) => !file.startsWith("client/"));
  expect(borrowed.filter((file) => !file.startsWith("kernel/model/"))).toEqual([]);
  expect(borrowed.length).toBeLessThan(8);
});

test.each([
  ["", "Countersign CountersignError"],
  ["/client", "Countersign CountersignError"],
  ["/middleware", "AssertionError countersigned createVerifier"],
])("countersign-client%s exports %s", async (entry, names) => {
  const script = `console.log(...Object.keys(await import("countersign-client${entry}")))`;
  expect(await node(script)).toBe(`${names}\n`);
});

test.each([
  ["nodenext", "nodenext"],
  ["preserve", "bundler"],
])("a user's code type-checks and runs with module %s", async (module, resolution) => {
  const user = readFileSync(join(ROOT, "test", "fixtures", "package-user.ts"), "utf8");
  writeFileSync(join(cwd, "use.ts"), user.replaceAll('from "countersign', 'from "countersign-client'));
  const flags = ["--noEmit", "--strict", "--types", "", "--module", module, "--moduleResolution", resolution];
  const checked = run(join(ROOT, "node_modules", ".bin", "tsc"), ...flags, "use.ts");
  expect(await checked.catch((error) => error.stdout || error)).toBe("");
  await run(process.execPath, "use.ts");
});

test("its client calls through a gateway, and its verifier accepts only what was forwarded", async () => {
  const upstream = await startUpstream();
  onTestFinished(upstream.close);
  const gateway = await startGateway({
    policy: paymentsPolicy(upstream.url),
    vars: { UPSTREAM_PAY: PAY_SECRET },
  });
  onTestFinished(gateway.stop);
  const agent = await gateway.agent();

  const call = `
    import { Countersign } from "countersign-client";
    const [url, key] = process.argv.slice(1);
    const gateway = new Countersign({ url, key });
    const body = new URLSearchParams({ charge: "ch_1", amount: "1200" });
    const reply = await gateway.fetch("/proxy/pay/v1/refunds", { method: "POST", body });
    console.log((await gateway.receipt(reply.headers.get("countersign-receipt"))).execution_status);`;
  expect(await node(call, gateway.url, agent.key)).toBe("succeeded\n");
  expect(upstream.received).toMatchObject([
    { text: "charge=ch_1&amount=1200", headers: { authorization: `Bearer ${PAY_SECRET}` } },
  ]);

  const check = `
    import { createVerifier } from "countersign-client/middleware";
    const [origin, { url, method, headers, text }] = JSON.parse(process.argv[1]);
    const verify = createVerifier({ gateway: "acme", upstream: "pay", jwks: origin + "/.well-known/jwks.json" });
    for (const body of [text + "0", text]) {
      const request = new Request("http://127.0.0.1" + url, { method, headers, body });
      console.log(await verify(request).then(({ agent }) => agent, ({ code }) => code));
    }`;
  const verdicts = await node(check, JSON.stringify([gateway.url, upstream.received[0]]));
  expect(verdicts).toBe(`request_changed\n${agent.id}\n`);
});
