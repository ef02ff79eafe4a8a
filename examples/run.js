// Runs every example against a throwaway local gateway, and plays the approver.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

const here = (name) => join(import.meta.dirname, name);
const dir = mkdtempSync(join(tmpdir(), "countersign-examples-"));
const children = [];

function start(args, env) {
  const child = spawn(process.execPath, args, {
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  const started = {
    child,
    closed: once(child, "close"),
    lines: createInterface(child.stdout)[Symbol.asyncIterator](),
  };
  children.push(started);
  return started;
}

const firstLine = async ({ lines }) => (await lines.next()).value;

try {
  const dev = ["dev", "--policy", here("policy.yaml"), "--dir", dir, "--port", "0", "--json", "--quiet"];
  await firstLine(start([here("../bin/countersign.js"), ...dev], { UPSTREAM_EXAMPLE: "sk_example" }));
  const { url, admin_key } = JSON.parse(readFileSync(join(dir, "dev.json"), "utf8"));

  async function api(key, method, path, body) {
    const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
    const text = typeof body === "object" ? JSON.stringify(body) : body;
    const reply = await fetch(`${url}/gate/v1${path}`, { method, headers, body: text });
    if (!reply.ok) throw new Error(await reply.text());
    return reply.json();
  }

  const service = await firstLine(start([here("service.js")], { COUNTERSIGN_URL: url, PORT: "0" }));
  const policy = readFileSync(here("policy.yaml"), "utf8").replace("http://127.0.0.1:8790", service);
  await api(admin_key, "PUT", "/policy", policy);
  const register = (id, kind, roles) => api(admin_key, "POST", "/principals", { id, kind, roles });
  const agent = await register("support-agent", "agent", []);
  const approver = await register("finance-lead", "person", ["approver"]);

  for (const name of ["stripe-refund.js", "propose.js"]) {
    console.log(`\n${name}`);
    const example = start([here(name)], { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: agent.key });
    for await (const line of example.lines) {
      console.log(`  ${line}`);
      const id = /^Waiting for approval: .*\/(\w+)$/.exec(line)?.[1];
      if (!id) continue;
      const { action_hash } = await api(approver.key, "GET", `/actions/${id}`);
      await api(approver.key, "POST", `/actions/${id}/approve`, { action_hash });
    }
    if ((await example.closed)[0] !== 0) throw new Error(`${name} failed.`);
  }

  const direct = await fetch(`${service}/v1/refunds`, { method: "POST", body: "amount=9000" });
  console.log(`\nservice.js, called directly\n  ${direct.status} ${(await direct.json()).error.message}`);
} finally {
  for (const { child } of children) child.kill();
  await Promise.all(children.map(({ closed }) => closed));
  rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
}
