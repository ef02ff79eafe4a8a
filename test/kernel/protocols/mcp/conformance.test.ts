import { execFile } from "node:child_process";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { afterAll, beforeAll, expect, test } from "vitest";
import { startGateway, temporaryDir } from "../../../support/gateway.ts";
import { conformanceServer } from "./support/conformance-server.ts";
import { listen, serveMcp } from "./support/serve.ts";

const ROOT = join(import.meta.dirname, "../../../..");
const SUITE = join(ROOT, "node_modules/@modelcontextprotocol/conformance/dist/index.js");

const world = {};

/** The suite cannot set a header, so this adds the agent's key and changes nothing else. */
function withKey(key) {
  return listen((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${key}` };
    const onward = request(
      `${world.gateway.url}/proxy/suite`,
      { method: incoming.method, headers, agent: false },
      (reply) => {
        outgoing.writeHead(reply.statusCode, reply.headers).flushHeaders();
        pipeline(reply, outgoing, () => {});
      },
    );
    outgoing.on("close", () => onward.destroy());
    incoming.pipe(onward).on("error", () => outgoing.destroy());
  });
}

beforeAll(async () => {
  world.server = await serveMcp(conformanceServer);
  world.gateway = await startGateway({
    policy: `
gateway: acme
upstreams: { suite: { protocol: mcp, url: "${world.server.url}" } }
rules: [{ id: all, operations: ["suite.*"], decision: ALLOW }]`,
  });
  world.keyed = await withKey((await world.gateway.agent()).key);
});

afterAll(async () => {
  world.keyed?.close();
  await world.gateway?.stop();
  world.server?.close();
});

/** Every check of a run, as `{name, status, errorMessage}`. */
async function runSuite(url, revision) {
  const dir = temporaryDir();
  const options = ["--url", url, "--requirements", revision, "--timeout", "120000", "-o", dir];
  const args = [
    "--import",
    join(import.meta.dirname, "support/stream-deadlines.ts"),
    SUITE,
    "server",
    ...options,
  ];
  // It exits with 1 when any check fails, and the files say which.
  await new Promise((resolve) => execFile(process.execPath, args, { maxBuffer: 1 << 28 }, resolve));
  const checks = readdirSync(dir).flatMap((folder) =>
    JSON.parse(readFileSync(join(dir, folder, "checks.json"), "utf8")).map(
      ({ id, status, errorMessage }) => ({
        name: `${folder.replace(/^server-|-\d{4}-\d\d-\d\dT.*$/g, "")} ${id}`,
        status,
        errorMessage,
      }),
    ),
  );
  rmSync(dir, { recursive: true });
  return checks;
}

const having = (checks, ...statuses) => checks.filter(({ status }) => statuses.includes(status));
const passes = (checks, name) => having(checks, "SUCCESS").filter((check) => check.name === name).length;

test.each(["2025-11-25", "2026-07-28"])(
  "every check of %s that passes directly passes through the gateway",
  { timeout: 300_000 },
  async (revision) => {
    const direct = await runSuite(world.server.url, revision);
    const proxied = await runSuite(world.keyed.url, revision);
    const lost = having(direct, "SUCCESS")
      .filter(({ name }) => passes(proxied, name) < passes(direct, name))
      .map(({ name }) => having(proxied, "FAILURE", "WARNING").find((check) => check.name === name) ?? name);
    expect(lost).toEqual([]);
    // The fixture passes everything, so streaming, elicitation, sampling and tasks really ran.
    expect(having(direct, "FAILURE", "WARNING")).toEqual([]);
    const counts = [direct, proxied].flatMap((checks) => [
      having(checks, "SUCCESS").length,
      having(checks, "FAILURE").length,
    ]);
    const manual = readFileSync(join(ROOT, "docs/mcp.md"), "utf8").split("\n");
    const row = manual.find((line) => line.startsWith(`| ${revision} `));
    expect(row.split("|").slice(2, -1).map(Number)).toEqual(counts);
  },
);
