import { once } from "node:events";
import { acceptedContent, inputRequired, McpServer, ResourceTemplate } from "@modelcontextprotocol/server";
import { InMemoryTaskStore, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import { afterAll, afterEach, beforeAll, beforeEach } from "vitest";
import * as z from "zod";
import { startGateway } from "../../../../support/gateway.ts";
import { serveMcp } from "./serve.ts";

export const SHOP_SECRET = "shop_secret_0123456789";

export const said = (text) => ({ content: [{ type: "text", text }] });
const credit = z.object({ customer: z.string(), cents: z.int() });
export const confirmation = inputRequired.elicit({
  message: "Are you sure?",
  requestedSchema: { type: "object", properties: { sure: { type: "boolean" } } },
});

/**
 * `served.ran` lists what really ran, and `served.description` words the tool `lookup`.
 * With `served.hasPayout`, that tool starts tasks, and a test moves them on through `served.tasks`.
 * `served.extend(server, ran)` adds tools.
 */
function shopServer(served) {
  const tasks = new TasksExtension(served.store, { defaultPollIntervalMs: 20 });
  const server = new McpServer({ name: "shop", version: "1.0.0" }, { extensions: [tasks] });
  const ran = (entry) => {
    served.ran.push(entry);
    return said(entry);
  };
  const description = served.description ?? "Looks up a customer.";
  const lookup = {
    description,
    inputSchema: z.object({ customer: z.string() }),
    annotations: { readOnlyHint: true },
  };
  server.registerTool("lookup", lookup, ({ customer }) => ran(`lookup ${customer}`));
  server.registerTool(
    "issue_credit",
    { inputSchema: credit, outputSchema: z.object({ cents: z.int() }) },
    ({ cents }) => ({
      ...ran(`credit ${cents}`),
      structuredContent: { cents },
    }),
  );
  server.registerTool("delete_customer", {}, () => ran("delete"));
  server.registerTool("fail", {}, () => ({ ...said("It broke."), isError: true }));
  server.registerTool("transfer", { inputSchema: credit }, ({ cents }, { mcpReq }) =>
    acceptedContent(mcpReq.inputResponses, "confirm")?.sure && mcpReq.requestState() === "asked"
      ? ran(`transfer ${cents}`)
      : inputRequired({ inputRequests: { confirm: confirmation }, requestState: "asked" }),
  );
  server.registerTool("until_cancelled", {}, async ({ mcpReq: { _meta, notify, signal } }) => {
    ran("started");
    if (_meta?.progressToken !== undefined)
      await notify({
        method: "notifications/progress",
        params: { progressToken: _meta.progressToken, progress: 1 },
      });
    if (!signal.aborted) await once(signal, "abort");
    return ran("cancelled");
  });
  if (served.hasPayout)
    server.registerTool("payout", { inputSchema: credit }, async ({ cents }, context) => {
      const task = await tasks.create(context);
      ran(`payout ${cents}`);
      served.tasks.push(served.store.handle(task.taskId));
      return task;
    });
  server.registerResource(
    "files",
    new ResourceTemplate("shop://files/{+path}", { list: undefined }),
    {},
    (uri) => ({
      contents: [{ uri: uri.href, text: ran(`read ${uri}`).content[0].text }],
    }),
  );
  server.registerPrompt("greet", { argsSchema: z.object({ who: z.string() }) }, ({ who }) => ({
    messages: [{ role: "user", content: ran(`greet ${who}`).content[0] }],
  }));
  served.extend?.(server, ran);
  return server;
}

export async function serveShop(options) {
  return Object.assign(await serveMcp(shopServer, options), {
    ran: [],
    tasks: [],
    store: new InMemoryTaskStore(),
  });
}

const upstream = (url, more = "") => `
    protocol: mcp
    url: ${url}
    credential: { type: bearer, secret: UPSTREAM_SHOP }
    ${more}
    operations:
      lookup: { type: read, target: body.customer }
      issue_credit: { type: transfer_funds, amount: body.cents, target: body.customer }
      payout: { type: transfer_funds, amount: body.cents }
      transfer: { type: transfer_funds, amount: body.cents }`;

/** The same server under several names: as it is, and with one setting changed. */
export const shopPolicy = (url, rules = "") => `
gateway: acme
upstreams:
  shop: ${upstream(url, 'meta: ["com.example/*"]\n    origins: ["https://host.example"]')}
  held: ${upstream(url, "hold: 40s")}
  auto: ${upstream(url, "run: on_approval")}
  forgetful: ${upstream(url, "keep_replies: false")}
  brief: ${upstream(url, "hold: 200ms\n    hold_rounds: 3")}
rules:
  - id: tools
    operations: ["*.lookup", "*.issue_credit", "*.transfer", "*.payout", "*.fail", "*.until_cancelled", "*.delete_customer"]
    roles: [support]
    decision: ALLOW
  - { id: large, operations: ["*"], types: [transfer_funds], roles: [support], when: amount > 5000, decision: REQUIRE_APPROVAL }
  - { id: no-deletes, operations: ["*.delete_customer"], when: '!("manager" in agent.roles)', decision: BLOCK }
  - { id: public, operations: [shop.resources/read], when: 'target.startsWith("shop://files/public/")', decision: ALLOW }
  - { id: greetings, operations: [shop.prompts/get], when: 'target == "greet" && body.who != "root"', decision: ALLOW }
${rules}
budgets:
  - { id: daily, operations: ["*"], types: [transfer_funds], amount: 20000, per: 24h }
`;

/** One gateway and shop for a test file. Each test gets a new `agent`, and a shop that has run nothing. */
export function useShop(policy = shopPolicy, { hasPayout = false } = {}) {
  const world = { closers: [] };
  beforeAll(async () => {
    world.shop = await serveShop();
    world.gateway = await startGateway({
      vars: { UPSTREAM_SHOP: SHOP_SECRET },
      policy: await policy(world.shop.url),
    });
    world.approver = await world.gateway.person();
  });
  beforeEach(async () => {
    Object.assign(world.shop, { ran: [], received: [], tasks: [], hasPayout });
    world.agent = await world.gateway.agent();
  });
  afterEach(() => Promise.all(world.closers.splice(0).map((close) => close())));
  afterAll(async () => {
    await world.gateway?.stop();
    world.shop?.close();
  });
  return world;
}
