import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import * as z from "zod";
import { startGateway } from "../../../support/gateway.ts";
import { CLIENTS, connectClient, NEGOTIATING, refusalOf, textOf, underKill } from "./support/clients.ts";
import { listen } from "./support/serve.ts";

const world = { closers: [], sums: [] };

/** On loopback, and with nothing in its environment for its `get-env` tool to show. */
async function startEverything() {
  const main = join(
    import.meta.dirname,
    "../../../../node_modules/@modelcontextprotocol/server-everything/dist/index.js",
  );
  const args = ["--import", join(import.meta.dirname, "support/loopback.ts"), main, "streamableHttp"];
  const child = spawn(process.execPath, args, { env: {}, stdio: ["ignore", "ignore", "ignore", "ipc"] });
  const [port] = await once(child, "message");
  return { url: `http://127.0.0.1:${port}/mcp`, close: () => child.kill() };
}

/** On the 1.x package, without sessions, answering in JSON, and only at an address that ends in a slash. */
function startPlain() {
  return listen(async (request, response) => {
    if (request.url !== "/mcp/" || request.method !== "POST") return response.writeHead(405).end();
    const server = new McpServer({ name: "plain", version: "1.0.0" });
    const said = (text) => ({ content: [{ type: "text", text }] });
    server.registerTool("echo", { inputSchema: { message: z.string() } }, ({ message }) =>
      said(`Echo: ${message}`),
    );
    server.registerTool("get-env", {}, () => said("{}"));
    server.registerTool("get-sum", { inputSchema: { a: z.number(), b: z.number() } }, ({ a, b }) => {
      world.sums.push(a + b);
      return said(`The sum of ${a} and ${b} is ${a + b}.`);
    });
    const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
}

beforeAll(async () => {
  [world.everything, world.plain] = await Promise.all([startEverything(), startPlain()]);
  world.gateway = await startGateway({
    policy: `
gateway: acme
upstreams:
  everything: { protocol: mcp, url: "${world.everything.url}" }
  plain: { protocol: mcp, url: "${world.plain.url}/" }
rules:
  - { id: harmless, operations: ["*.echo", "*.trigger-long-running-operation", "*.trigger-elicitation-request"], decision: ALLOW }
  - { id: sums, operations: ["*.get-sum"], decision: REQUIRE_APPROVAL }`,
  });
  world.approver = await world.gateway.person();
});

afterEach(() => Promise.all(world.closers.splice(0).map((close) => close())));

afterAll(async () => {
  await world.gateway?.stop();
  world.everything?.close();
  world.plain?.close();
});

describe.each(CLIENTS)("%s", (kind) => {
  test.each(["everything", "plain"])(
    "allow, block, wait, approve, repeat and kill work against %s",
    async (upstream) => {
      world.sums = [];
      const agent = await world.gateway.agent();
      const client = await connectClient(world, kind, upstream, agent);
      expect((await client.toolNames()).slice(0, 2)).toEqual(["echo", "get-sum"]);
      expect(textOf(await client.call("echo", { message: "hi" }))).toBe("Echo: hi");
      expect(refusalOf(await client.call("get-env")).code).toBe("policy_blocked");
      const sum = () => client.call("get-sum", { a: 1, b: 2 });
      await world.approver.approve(refusalOf(await sum()).action_id);
      expect(textOf(await sum())).toBe("The sum of 1 and 2 is 3.");
      expect(refusalOf(await sum()).code).toBe("approval_pending");
      await underKill(world.gateway, { scope: `upstream:${upstream}` }, async () => {
        expect(refusalOf(await client.call("echo", { message: "hi" })).code).toBe("killed");
      });
      expect(world.sums).toEqual(upstream === "plain" ? [3] : []);
    },
  );

  test("server-everything's progress comes through, and its tasks are not offered in a session", async () => {
    const client = await connectClient(world, kind, "everything", await world.gateway.agent());
    const steps = [];
    const onprogress = ({ progress }) => steps.push(progress);
    await client.call("trigger-long-running-operation", { duration: 0.3, steps: 3 }, { onprogress });
    expect(steps.slice(0, 2)).toEqual([1, 2]);
    expect(Object.keys(client.getServerCapabilities())).toContain("tools");
    expect(Object.keys(client.getServerCapabilities())).not.toContain("tasks");
  });

  test("/gate/mcp reaches both, with server-everything's progress and, in a session, its questions", async () => {
    const client = await connectClient(world, kind, "/gate/mcp", await world.gateway.agent());
    const names = await client.toolNames();
    for (const upstream of ["everything", "plain"]) {
      expect(names).toContain(`${upstream}__get-sum`);
      expect(textOf(await client.call(`${upstream}__echo`, { message: "hi" }))).toBe("Echo: hi");
    }
    const steps = [];
    const onprogress = ({ progress }) => steps.push(progress);
    await client.call(
      "everything__trigger-long-running-operation",
      { duration: 0.3, steps: 3 },
      { onprogress },
    );
    expect(steps.slice(0, 2)).toEqual([1, 2]);
    const asking = "everything__trigger-elicitation-request";
    expect(names.includes(asking)).toBe(kind !== NEGOTIATING);
    if (kind === NEGOTIATING) return;
    client.setRequestHandler(kind === "sdk 1.x" ? ElicitRequestSchema : "elicitation/create", () => ({
      action: "decline",
    }));
    expect(textOf(await client.call(asking))).toMatch(/declined/);
  });
});
