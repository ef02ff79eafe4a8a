import { McpServer } from "@modelcontextprotocol/server";
import { InMemoryTaskStore, TasksExtension } from "@modelcontextprotocol/server/ext/tasks";
import { afterAll, afterEach, beforeAll, beforeEach } from "vitest";
import * as z from "zod";
import { callerOf } from "../../support/caller.ts";
import { startGateway } from "../../support/gateway.ts";
import { serveMcp } from "../protocols/mcp/support/serve.ts";

export const CONTACT = { email: "known@example.com", pin: 731_942, vip: false };
export const SHOWN = { ...CONTACT, pin: "[hidden]" };
export const asText = (value) => ({ content: [{ type: "text", text: JSON.stringify(value) }] });
export const asBoth = (value) => ({ ...asText(value), structuredContent: value });

/** A test sets what a tool does in `served.tools`, and moves the tasks of `export` on through `served.tasks`. */
function crmServer(served) {
  const tasks = new TasksExtension(served.store, { defaultPollIntervalMs: 20 });
  const server = new McpServer({ name: "crm", version: "1.0.0" }, { extensions: [tasks] });
  const inputSchema = z.looseObject({});
  const register = (name, more, run) =>
    server.registerTool(name, { inputSchema, ...more }, (given, context) => {
      served.ran.push([name, given]);
      return run(context);
    });
  for (const name of ["contact", "save", "note", "credit", "mail"])
    register(name, {}, (context) => served.tools[name]?.(context) ?? asText("Done."));
  register("typed", { outputSchema: z.object({ email: z.string(), pin: z.int(), vip: z.boolean() }) }, () =>
    asBoth(CONTACT),
  );
  register("export", {}, async (context) => {
    const task = await tasks.create(context);
    served.tasks.push(served.store.handle(task.taskId));
    return task;
  });
  return server;
}

const GUARDED = 'hide: [pin], remember: { emails: "[reply.email]" }';

const upstream = (url, more = "") => `
    protocol: mcp
    url: ${url}
    ${more}
    operations:
      contact: { type: read, ${GUARDED} }
      save: { ${GUARDED} }
      typed: { ${GUARDED} }
      export: { ${GUARDED} }
      note: { type: read }
      mail: {}
      credit:
        facts: { contact: { call: contact, arguments: { id: body.contact } } }`;

/** `modern` is a server that speaks only 2026-07-28. A call with `ask: true` waits for a person. */
const crmPolicy = (url, modernUrl) => `
gateway: acme
upstreams:
  crm: ${upstream(url)}
  modern: ${upstream(modernUrl)}
  observed: ${upstream(url, "mode: observe")}
sessions: { roles: [support] }
rules:
  - { id: all, operations: ["*"], decision: ALLOW }
  - { id: asked, operations: ["*"], when: has(body.ask), decision: REQUIRE_APPROVAL }
  - { id: nobody, operations: ["*.credit"], when: facts.contact == null, decision: BLOCK, message: No such contact. }
  - { id: vip, operations: ["*.credit"], when: facts.contact != null && facts.contact.vip, decision: REQUIRE_APPROVAL }
  - { id: stranger, operations: ["*.mail"], when: "!(body.to in memory.emails)", decision: BLOCK }`;

/** One gateway and two servers for a test file. Each test gets a new `agent`, and servers that have run nothing. */
export function useCrm() {
  const world = { closers: [] };
  beforeAll(async () => {
    world.crm = await serveMcp(crmServer);
    world.modern = await serveMcp(crmServer, { sessions: false });
    for (const served of [world.crm, world.modern]) served.store = new InMemoryTaskStore();
    world.gateway = await startGateway({ policy: crmPolicy(world.crm.url, world.modern.url) });
    world.approver = await world.gateway.person();
  });
  beforeEach(async () => {
    for (const served of [world.crm, world.modern])
      Object.assign(served, { ran: [], received: [], tasks: [], tools: { contact: () => asBoth(CONTACT) } });
    world.agent = await world.gateway.agent();
  });
  afterEach(() => Promise.all(world.closers.splice(0).map((close) => close())));
  afterAll(async () => {
    await world.gateway?.stop();
    for (const served of [world.crm, world.modern]) served?.close();
  });
  const memoryPath = (session) =>
    `/principals/${world.agent.id}/memory${session ? `?session=${session.id}` : ""}`;
  return Object.assign(world, {
    session: async () => callerOf(world.gateway, await world.agent.must("POST", "/sessions", {})),
    memory: async (session) => (await world.gateway.admin.must("GET", memoryPath(session))).memory,
    clearMemory: () => world.gateway.admin.must("DELETE", memoryPath()),
    toolsRun: (served = world.crm) => served.ran.map(([name]) => name),
  });
}
