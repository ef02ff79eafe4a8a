import { once } from "node:events";
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { afterAll, expect, test } from "vitest";
import * as z from "zod";
import { paymentsPolicy, usePayments } from "../../support/payments.ts";
import { answer, begin, execute } from "./support.ts";

const calls = [];
const server = createServer(async (request, response) => {
  const tools = new McpServer({ name: "credits", version: "1" });
  const record = (given) => {
    calls.push(given);
    return { content: [] };
  };
  const inputSchema = {
    customer: z.string().describe("The customer's id."),
    cents: z.int(),
    currency: z.enum(["EUR", "USD"]),
    note: z.string().optional(),
  };
  tools.registerTool("issue_credit", { description: "Grant store credit", inputSchema }, record);
  tools.registerTool("drop_ledger", { description: "Erase the store's books" }, record);
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await tools.connect(transport);
  await transport.handleRequest(request, response);
});
await once(server.listen(0, "127.0.0.1"), "listening");
afterAll(() => server.close().closeAllConnections());

const world = usePayments((url) =>
  paymentsPolicy(url, {
    rules: "  - { id: credits, operations: [tools.issue_credit], decision: ALLOW }",
  }).replace(
    "upstreams:\n",
    `$&  tools: { protocol: mcp, url: "http://127.0.0.1:${server.address().port}/mcp" }\n`,
  ),
);

test("an MCP tool is found by its description, and asked about from its own schema", async () => {
  const { agent } = world;
  const asked = await begin(agent, { goal: "grant some credit, customer cus_1" });
  expect(asked).toMatchObject({ operation: "tools.issue_credit", missing: ["cents", "currency"] });
  expect((await answer(agent, asked, "cents=500 currency=GBP")).questions).toEqual([
    expect.stringContaining('"GBP" is not one of EUR, USD.'),
  ]);
  const done = await answer(agent, asked, "eur");
  expect(calls).toEqual([]);
  await execute(agent, done);
  expect(calls).toEqual([{ customer: "cus_1", cents: 500, currency: "EUR" }]);
});

test("a tool that the agent may not call is not offered", async () => {
  const { choices } = await begin(world.agent, { goal: "erase the store's books" });
  expect(choices).toContain("tools.issue_credit");
  expect(choices).not.toContain("tools.drop_ledger");
});

test("a server that is down leaves the other operations usable", async () => {
  server.close().closeAllConnections();
  expect((await begin(world.agent, { goal: "refund it" })).operation).toBe("pay.refund");
});
