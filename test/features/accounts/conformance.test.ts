import { execFile } from "node:child_process";
import { globSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { Mutex } from "../../../src/kernel/runtime/mutex.ts";
import { CLIENTS, connectClient, NEGOTIATING } from "../../kernel/protocols/mcp/support/clients.ts";
import { startGateway, temporaryDir } from "../../support/gateway.ts";
import { signIn } from "../../support/passkey.ts";
import { startUpstream } from "../../support/upstream.ts";
import { connectAt } from "./browsing.ts";

const ROOT = join(import.meta.dirname, "../../..");
const SUITE = join(ROOT, "node_modules/@modelcontextprotocol/conformance/dist/index.js");
/** Extensions, which no revision requires, for clients that act as no person or hold keys of their own. */
const EXTENSIONS = /client-credentials|enterprise-managed|dpop|wif-jwt/;
const isPlayed = (scenario) => !EXTENSIONS.test(scenario);
const world = { closers: [] };

/** Null once a tool has run, else what the gateway said. */
async function useServer(kind) {
  try {
    const client = await connectClient(world, kind, "suite");
    const result = await client.call((await client.toolNames())[0]);
    return result.isError ? result.content[0].text : null;
  } catch (error) {
    return error.message;
  } finally {
    await world.closers.pop()?.();
  }
}

/** An agent that tries again when told to, and a person who follows every link that it is given. */
async function play({ url, client_id }, kind) {
  const credential = { type: "oauth_user", ...(client_id && { client_id, secret: "UPSTREAM_SUITE" }) };
  await world.gateway.setPolicy(`
gateway: acme
upstreams: { suite: ${JSON.stringify({ protocol: "mcp", url, credential })} }
rules: [{ id: all, operations: ["suite.*"], decision: ALLOW }]`);
  for (let tries = 0; tries < 10; tries++) {
    const said = await useServer(kind);
    if (said === null) return "ran";
    const [link] = /http:\S+\/accounts\/connect\?[\w=&.-]+/.exec(said) ?? [];
    if (link && (await connectAt(world.browser, link)).status !== 303) return "refused to connect";
    if (!link && !said.includes("Send the call again")) return "gave up";
  }
  return "went round in circles";
}

beforeAll(async () => {
  world.gateway = await startGateway({ vars: { UPSTREAM_SUITE: "pre-registered-secret" } });
  const person = await world.gateway.person([]);
  world.agent = await world.gateway.agent([], { owner: person.id });
  world.browser = await signIn(world.gateway, person);
});

afterAll(() => world.gateway?.stop());

async function runSuite(options, kind) {
  const [dir, turns, outcomes] = [temporaryDir(), new Mutex(), {}];
  const driver = await startUpstream(async ({ text }, response) => {
    const scenario = JSON.parse(text);
    if (!isPlayed(scenario.name)) return response.end();
    outcomes[scenario.name] = await turns.run(() => play(scenario, kind)).catch(String);
    response.end();
  });
  const command = `${process.execPath} ${join(import.meta.dirname, "conformance-client.ts")}`;
  const args = [
    "--import",
    join(import.meta.dirname, "on-loopback.ts"),
    SUITE,
    "client",
    "--command",
    command,
  ];
  const env = { ...process.env, DRIVER_URL: driver.url };
  // It exits with 1 when any check fails, and the files say which.
  await new Promise((resolve) =>
    execFile(
      process.execPath,
      [...args, ...options, "--timeout", "280000", "-o", dir],
      { env, maxBuffer: 1 << 28 },
      resolve,
    ),
  );
  driver.close();
  const checks = globSync("auth/*/checks.json", { cwd: dir })
    .filter(isPlayed)
    .flatMap((file) =>
      JSON.parse(readFileSync(join(dir, file), "utf8")).map(({ id, status }) => ({
        name: `${file.replace(/-\d{4}-\d\d-\d\dT.*$/, "")} ${id}`,
        status,
      })),
    );
  rmSync(dir, { recursive: true });
  const having = (...statuses) =>
    checks.filter(({ status }) => statuses.includes(status)).map(({ name }) => name);
  return { outcomes, passed: having("SUCCESS").length, failed: having("FAILURE"), warned: having("WARNING") };
}

/** Where a client must stop. In every other scenario a tool must have run. */
const STOPS = {
  "auth/scope-retry-limit": "gave up",
  "auth/resource-mismatch": "refused to connect",
  "auth/metadata-issuer-mismatch": "refused to connect",
  "auth/iss-supported-missing": "refused to connect",
  "auth/iss-wrong-issuer": "refused to connect",
  "auth/iss-unexpected": "refused to connect",
  "auth/iss-normalized": "refused to connect",
};

test.each([
  ["2025-03-26", 2, ["--suite", "backcompat", "--spec-version"], CLIENTS[0]],
  ["2025-11-25", 14, ["--suite", "auth", "--spec-version"], CLIENTS[0]],
  ["2026-07-28", 25, ["--requirements"], NEGOTIATING],
])(
  "the gateway passes the client auth scenarios of %s, all %i",
  { timeout: 300_000 },
  async (revision, count, options, kind) => {
    const { outcomes, passed, failed, warned } = await runSuite([...options, revision], kind);
    const names = Object.keys(outcomes);
    expect(names).toHaveLength(count);
    expect(outcomes).toEqual(Object.fromEntries(names.map((name) => [name, STOPS[name] ?? "ran"])));
    expect(failed).toEqual([]);
    expect(passed).toBeGreaterThan(count);
    // It wants one fixed URL as the client's id, and a gateway on plain HTTP registers instead.
    expect(warned.filter((name) => name !== "auth/basic-cimd cimd-client-id-used")).toEqual([]);
  },
);
