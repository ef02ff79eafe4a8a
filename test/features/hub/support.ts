import { afterAll, afterEach, beforeAll, beforeEach } from "vitest";
import { connectClient, NEGOTIATING } from "../../kernel/protocols/mcp/support/clients.ts";
import { SHOP_SECRET, serveShop } from "../../kernel/protocols/mcp/support/shop.ts";
import { startGateway } from "../../support/gateway.ts";
import { startUpstream } from "../../support/upstream.ts";

export const HUB = "/gate/mcp";
export const PAY_SECRET = "pay_secret_0123456789";
/** The same tools on a server of both eras, on one with sessions only, and on a stateless one. */
export const SERVERS = ["both", "old", "modern"];
/** A client with sessions, and a stateless one. */
export const ERAS = ["sdk 1.x", NEGOTIATING];
export const LARGE = { customer: "c_1", cents: 9000 };

const server = (url, more = "") => `
    protocol: mcp
    url: ${url}
    credential: { type: bearer, secret: UPSTREAM_SHOP }
    ${more}
    operations:
      lookup: { type: read, target: body.customer }
      card: { type: read, hide: [number], remember: { holders: "[reply.holder]" } }
      issue_credit: { type: transfer_funds, amount: body.cents, target: body.customer }
      payout: { type: transfer_funds, amount: body.cents }
      transfer: { type: transfer_funds, amount: body.cents }`;

export const hubPolicy = (world, { upstreams = "", rules = "", more = "" } = {}) => `
gateway: acme
sessions: { roles: [support] }
upstreams:
  both: ${server(world.both.url, "headers: { pass: [x-toolsets] }\n    origins: [https://host.example]")}
  old: ${server(world.old.url)}
  modern: ${server(world.modern.url)}
  held: ${server(world.both.url, "hold: 40s")}
  pay:
    url: ${world.pay.url}
    credential: { type: bearer, secret: UPSTREAM_PAY }
    operations:
      refunds.create:
        match: POST /v1/refunds
        type: transfer_funds
        tool: true
        description: Refund a charge
        amount: body.amount
        fields: { charge: string, amount: integer, metadata.order: string }
        required: [charge]
      charge: { match: "GET /v1/charges/{id}", type: read, tool: true, fields: { expand: list }, hide: [card.number] }
      export: { match: GET /v1/charges/export, type: read }
      file: { match: "GET /files/{path*}", type: read, tool: true }
      close: { match: "DELETE /v1/accounts/{id}", type: delete, tool: true }
      note:
        match: PUT /v1/notes/{id}
        encoding: form
        tool:
          query: [notify]
          body: [id]
          arguments: { notify: { type: boolean }, tone: { type: string, enum: [warm, cold], description: How it reads } }
${upstreams}
rules:
  - { id: all, operations: ["both.*", "old.*", "modern.*", "pay.*"], roles: [support], decision: ALLOW }
  - { id: held, operations: ["held.issue_credit"], roles: [patient], decision: REQUIRE_APPROVAL }
  - { id: payments, operations: [pay.charge], roles: [clerk], decision: ALLOW }
  - { id: large, operations: ["both.*", "old.*", "modern.*", "pay.*"], types: [transfer_funds], roles: [support], when: amount > 5000, decision: REQUIRE_APPROVAL }
  - { id: no-deletes, operations: ["*.delete_customer", pay.close], when: '!("manager" in agent.roles)', decision: BLOCK }
  - { id: strangers, operations: ["*.lookup"], when: 'body.customer == "Ada" && !("Ada" in memory.holders)', decision: BLOCK }
${rules}
${more}
`;

/** One gateway, three servers and an HTTP service for a test file. Each test gets a new `agent`. */
export function useHub(additions = () => ({}), vars = {}) {
  const world = { closers: [] };
  world.connect = (kind, agent = world.agent) => connectClient(world, kind, HUB, agent);
  beforeAll(async () => {
    world.both = await serveShop();
    world.old = await serveShop({ sessions: "only" });
    world.modern = await serveShop({ sessions: false });
    world.pay = await startUpstream();
    world.gateway = await startGateway({
      vars: { UPSTREAM_SHOP: SHOP_SECRET, UPSTREAM_PAY: PAY_SECRET, ...vars },
      policy: hubPolicy(world, await additions(world)),
    });
    world.approver = await world.gateway.person();
  });
  beforeEach(async () => {
    const fresh = { hasPayout: true, around: null, extend: null, description: undefined };
    for (const name of SERVERS) Object.assign(world[name], fresh, { ran: [], received: [], tasks: [] });
    world.pay.reset();
    world.agent = await world.gateway.agent();
  });
  afterEach(() => Promise.all(world.closers.splice(0).map((close) => close())));
  afterAll(async () => {
    await world.gateway?.stop();
    for (const name of [...SERVERS, "pay"]) world[name]?.close();
  });
  return world;
}

/** Gives a list that grows by one each time the client is told that its tools have changed. */
export async function hearChanges(client) {
  const heard = [];
  client.fallbackNotificationHandler = async ({ method }) => {
    if (method === "notifications/tools/list_changed") heard.push(method);
  };
  if (client.getNegotiatedProtocolVersion?.() === "2026-07-28")
    await client.listen({ toolsListChanged: true });
  return heard;
}
