import * as v2 from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { expect } from "vitest";

const INFO = { name: "test", version: "1.0.0" };
const capabilities = { elicitation: {} };
export const sure = () => ({ action: "accept", content: { sure: true } });

function version1() {
  const client = new Client(INFO, { capabilities });
  client.setRequestHandler(ElicitRequestSchema, sure);
  return [
    client,
    StreamableHTTPClientTransport,
    (params, options) => client.callTool(params, undefined, options),
  ];
}

function version2(options) {
  const client = new v2.Client(INFO, { capabilities, ...options });
  client.setRequestHandler("elicitation/create", sure);
  return [client, v2.StreamableHTTPClientTransport, (params, options) => client.callTool(params, options)];
}

function withTasks() {
  const tasks = new TasksClientExtension();
  const [client, Transport] = version2({ versionNegotiation: { mode: "auto" }, extensions: [tasks] });
  return [Object.assign(client, { tasks }), Transport, (params, options) => tasks.callTool(params, options)];
}

/** Its `call` gives `{kind, task}` or `{kind, result}`, and its `tasks` follows them. */
export const TAKING_TASKS = "client 2.x, with tasks";
export const NEGOTIATING = "client 2.x, negotiating";
const MAKERS = {
  "sdk 1.x": version1,
  "client 2.x": version2,
  [NEGOTIATING]: () => version2({ versionNegotiation: { mode: "auto" } }),
};
export const CLIENTS = Object.keys(MAKERS);

/** An official client, changed in nothing but its URL and key. It accepts every elicitation. `upstream` may be a path. */
export async function connectClient(world, kind, upstream = "shop", agent = world.agent) {
  const [client, Transport, callTool] = kind === TAKING_TASKS ? withTasks() : MAKERS[kind]();
  const requestInit = { headers: { authorization: `Bearer ${agent.key}` } };
  await client.connect(new Transport(new URL(upstream, `${world.gateway.url}/proxy/`), { requestInit }));
  world.closers.push(() => client.close());
  return Object.assign(client, {
    call: (name, given = {}, options = undefined) => callTool({ name, arguments: given }, options),
    toolNames: async () => (await client.listTools()).tools.map(({ name }) => name),
  });
}

export const textOf = (result) => result.content[0].text;
export const refusalOf = (result) => result._meta?.["countersign/refusal"];

/** The id of the agent's one pending action, once there is one. */
export async function pendingAction(agent) {
  const pending = async () => (await agent.must("GET", "/actions?status=pending")).items;
  await expect.poll(pending).toHaveLength(1);
  return (await pending())[0].id;
}

/** Runs the work under a kill. */
export async function underKill(gateway, kill, work) {
  const { id } = await gateway.admin.must("POST", "/kills", { reason: "A drill.", ...kill });
  try {
    await work();
  } finally {
    await gateway.admin.must("POST", `/kills/${id}/release`, { reason: "Over." });
  }
}
