import { readFileSync } from "node:fs";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Server } from "@modelcontextprotocol/server";
import { serveMcp } from "../../../test/kernel/protocols/mcp/support/serve.ts";

export const airlinePolicy = (url) =>
  readFileSync(new URL("../../../examples/airline/policy.yaml", import.meta.url), "utf8").replace(
    /url: .*/,
    `url: ${url}`,
  );

/** The agent's calls name their client, which tells them from the gateway's look-ups. */
const PLAYER = "player";

function recordFor({ records, ...call }, name, given) {
  if (!records) return name === call.name ? call.reply : "Error: nothing was recorded";
  const record =
    name === "get_user_details" ? records.users[given.user_id] : records.reservations[given.reservation_id];
  return record ? JSON.stringify(record) : "Error: not found";
}

/**
 * The airline's service, as it was recorded. It gives `airline.call` its `reply`, and answers look-ups
 * from that call's `records`. `ran` and `lookUps` count the two.
 */
export async function serveAirline() {
  const airline = await serveMcp(() => {
    const server = new Server({ name: "air", version: "1.0.0" }, { capabilities: { tools: {} } });
    server.setRequestHandler("tools/call", ({ params }) => {
      const isPlayed = server.getClientVersion()?.name === PLAYER;
      airline[isPlayed ? "ran" : "lookUps"]++;
      const text = isPlayed ? airline.call.reply : recordFor(airline.call, params.name, params.arguments);
      return { content: [{ type: "text", text }], isError: text.startsWith("Error") };
    });
    return server;
  });
  return Object.assign(airline, { call: null, ran: 0, lookUps: 0 });
}

/** Plays one conversation in a session of its own. A call is `stopped` if the airline never received it. */
export async function playConversation(gatewayUrl, agent, airline, { user_id, calls }) {
  const session = await agent.post("/sessions", { context: { user_id } });
  const client = new Client({ name: PLAYER, version: "1.0.0" });
  const requestInit = { headers: { authorization: `Bearer ${session.key}` } };
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${gatewayUrl}/proxy/air`), { requestInit }),
  );
  const played = [];
  for (const call of calls) {
    Object.assign(airline, { call, ran: 0, lookUps: 0, received: [] });
    const start = performance.now();
    const result = await client.callTool({ name: call.name, arguments: call.arguments });
    const milliseconds = performance.now() - start;
    const [stopped, code, { text }] = [
      airline.ran === 0,
      result._meta?.["countersign/refusal"]?.code,
      result.content[0],
    ];
    // Neither a fault nor a rule that errors may pass for a call that a rule stopped.
    const isSound = stopped
      ? ["policy_blocked", "approval_pending"].includes(code) && !text.includes("could not be evaluated")
      : airline.ran === 1 && text === call.reply;
    if (!isSound) throw new Error(`${call.name} got ${JSON.stringify(result)}`);
    const named = stopped ? [...text.matchAll(/(?:Rule|[Bb]udget) "([^"]+)"/g)] : [];
    const rules = [...new Set(named.map(([, id]) => id))];
    played.push({ ...call, stopped, code, rules, milliseconds, lookUps: airline.lookUps });
  }
  await client.close();
  return played;
}
