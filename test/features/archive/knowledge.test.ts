import { afterAll, beforeEach, expect, test } from "vitest";
import { HOUR } from "../../../src/kernel/model/time.ts";
import { factsPolicy, serveData } from "../../kernel/facts/support.ts";
import { useStorage } from "../../kernel/ledger/support/storage.ts";
import { callerOf } from "../../support/caller.ts";
import { startUpstream } from "../../support/upstream.ts";
import { callTool, connectHost, engineer, HOSTS, register } from "../oauth/support.ts";

const receiver = await startUpstream((_received, response) => response.writeHead(503).end());
afterAll(() => receiver.close());

const more = `${HOSTS}notifications:
  public_url: https://gate.acme.example
  receivers: [{ id: chat, type: slack, url_secret: UPSTREAM_SLACK }]`;
const policy = (url) =>
  factsPolicy(url, { more })
    .replace("    headers:", "    idempotent: true\n    headers:")
    .replace(/(contact|ticket|mail): \{/g, "$& tool: true,");
const world = useStorage(policy, { UPSTREAM_SLACK: receiver.url });
const erase = (id) => world.gateway.admin.must("POST", "/ledger/erasures", { id, reason: "Asked for." });
const places = (text) => expect.poll(() => world.later().then(() => world.placesOf(text)));
const sessionWith = async (context) =>
  callerOf(world.gateway, await world.agent.must("POST", "/sessions", { context, expires_in: "24h" }));
const mail = (caller, to = "other@example.com") => caller.send("/proxy/crm/mail", { json: { to } });
let data = {};

beforeEach(() => {
  data = serveData(world.upstream, {
    "/pay/charges/ch_1": { amount: 9000, currency: "usd", customer: "cus_gone" },
    "/crm/contacts/gone": { email: "gone@example.com" },
    "/crm/contacts/stays": { email: "stays@example.com" },
    "/crm/contacts/own": { email: "own@example.com" },
    "/crm/tickets/1": {},
  });
});

/** Moves all that has been recorded so far to R2. */
async function archiveAll() {
  const { entries } = await world.shard();
  await world.fillTo(entries + 260);
  await world.later(2 * HOUR);
  await expect
    .poll(() => world.later().then(async () => (await world.shard()).archived))
    .toBeGreaterThan(entries);
}

test("erasing an action leaves its facts, its session's context and that session's memory in no table or object", async () => {
  const [session, other] = [
    await sessionWith({ customer: "cus_gone" }),
    await sessionWith({ customer: "cus_stays" }),
  ];
  await session.send("/proxy/crm/contacts/gone");
  await other.send("/proxy/crm/contacts/stays");
  await Promise.all([mail(session), mail(other)]);
  const headers = {
    "countersign-intent": "for cus_gone",
    "countersign-reason": "cus_gone asked",
    "idempotency-key": "k",
  };
  const refund = () => session.send("/proxy/pay/refunds", { json: { charge: "ch_1" }, headers });
  const { action_id } = (await refund()).json.error;
  await world.finance.approve(action_id);
  await session.receipt((await refund()).receiptId);
  await archiveAll();
  await session.send("/proxy/crm/tickets/1");
  const waiting = (await mail(session)).json.error.action_id;
  const { promise: arrived, resolve } = Promise.withResolvers();
  data["/crm/contacts/gone"] = data["/crm/mail"] = resolve;
  const running = session.send("/proxy/crm/contacts/gone");
  const response = await arrived;

  expect(await world.placesOf("cus_gone")).toEqual(
    expect.arrayContaining(["r2 kept", "shard entries", "shard held", "shard outbox", "shard sessions"]),
  );
  expect(await world.placesOf("gone@example.com")).toEqual([
    "r2 kept",
    "shard entries",
    "shard held",
    "shard memory",
  ]);
  expect(await erase(action_id)).toMatchObject({ complete: true });
  response.end('{"email":"gone@example.com"}');
  await running;

  await places("cus_gone").toEqual([]);
  await places("gone@example.com").toEqual([]);
  expect(await world.placesOf("stays@example.com")).toEqual(["r2 kept", "shard memory"]);
  expect([(await mail(session)).refusal, (await world.finance.action(waiting)).void_cause]).toEqual([
    "inactive_caller",
    "its session was erased",
  ]);
  await world.gateway.ledger();
});

test("erasing a call takes what it taught the agent out of memory and its copies, and rules do not find that memory clean", async () => {
  const { agent, gateway } = world;
  await agent.send("/proxy/crm/tickets/1");
  const { receiptId } = await agent.send("/proxy/crm/contacts/own");
  await mail(agent);
  await archiveAll();
  const { promise: arrived, resolve } = Promise.withResolvers();
  await world.finance.approve((await mail(agent)).json.error.action_id);
  data["/crm/mail"] = resolve;
  const running = mail(agent);
  const response = await arrived;
  expect(await world.placesOf("own@example.com")).toEqual([
    "r2 kept",
    "shard attempts",
    "shard entries",
    "shard held",
    "shard memory",
  ]);

  // Today's policy no longer says that the operation remembers.
  await gateway.setPolicy(policy(world.upstream.url).replace("contact: {", "person: {"));
  await erase(receiptId);
  response.end("{}");
  await running;
  await places("own@example.com").toEqual([]);
  expect((await mail(agent, "new@example.com")).json.detail).toContain("is incomplete");
  await gateway.setPolicy(policy(world.upstream.url));
});

test("erasing a call that taught the agent nothing leaves its memory alone", async () => {
  const { agent, gateway } = world;
  await agent.send("/proxy/crm/contacts/stays");
  await erase((await mail(agent)).receiptId);
  expect((await gateway.admin.must("GET", `/principals/${agent.id}/memory`)).memory).toEqual({
    emails: ["stays@example.com"],
  });
});

test("erasing a connected agent's call reaches the memory that its person's hosts share, and each one's copies", async () => {
  const { gateway } = world;
  const [person, resource] = [await engineer(gateway), `${gateway.url}/gate/mcp`];
  const { client_id } = (await register(gateway, { client_name: "Other" })).json;
  const [first, second] = [
    await connectHost(gateway, person, { resource }),
    await connectHost(gateway, person, { resource, client_id }),
  ];
  const call = (host, name, args) => callTool(gateway, host.access_token, { path: "/gate/mcp", name, args });
  data["/crm/contacts/hosted"] = { email: "hosted@example.com" };
  await call(first, "crm__ticket", { id: "1" });
  const { receiptId } = await call(first, "crm__contact", { id: "hosted" });
  await call(second, "crm__mail", { to: "other@example.com" });
  expect(await world.placesOf("hosted@example.com")).toEqual(["shard entries", "shard held", "shard memory"]);

  await erase(receiptId);
  await places("hosted@example.com").toEqual([]);
  expect((await call(second, "crm__mail", { to: "new@example.com" })).text).toContain("is incomplete");
});
