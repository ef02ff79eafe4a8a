import { expect, test } from "vitest";
import { mintApiKey } from "../../../src/kernel/model/token/api-key.ts";
import { callerOf, rawRequest } from "../../support/caller.ts";
import { PAY_SECRET, paymentsPolicy, refund, refundRequest, usePayments } from "../../support/payments.ts";

const world = usePayments();
const readWith = (headers) => rawRequest(world.gateway.url, "/proxy/pay/v1/charges/ch_1", { headers });

test("a key is taken wherever an SDK puts one, and is never forwarded", async () => {
  const { key } = world.agent;
  const places = [
    { authorization: `bearer ${key}` },
    { authorization: `token ${key}` },
    { authorization: `Basic ${btoa(`${key}:`)}` },
    { authorization: `Basic ${btoa(`api:${key}`)}` },
    { "x-api-key": key },
  ];
  for (const headers of places) expect((await readWith(headers)).status).toBe(200);
  expect(world.upstream.received.map(({ headers }) => [headers.authorization, headers["x-api-key"]])).toEqual(
    places.map(() => [`Bearer ${PAY_SECRET}`, undefined]),
  );
});

test("an unknown caller is refused without reaching a Durable Object", async () => {
  await refund(world.agent, 1);
  await world.gateway.ledger();
  await world.gateway.takeAsked();
  const forged = mintApiKey("another secret", { principal: world.agent.id, epoch: 999_999 });
  for (const headers of [
    {},
    { authorization: "Bearer sk_live_1" },
    { authorization: `Bearer ${forged}` },
    { authorization: `Bearer ${world.agent.key}`, "x-api-key": forged },
  ]) {
    expect(await readWith(headers)).toMatchObject({
      status: 401,
      refusal: "unknown_caller",
      receiptId: undefined,
    });
  }
  expect(
    (await world.gateway.takeAsked()).filter((one) => / (snapshot|admit|recordRefusal)$/.test(one)),
  ).toEqual([]);
});

test("paths outside /proxy go to the key's own upstream", async () => {
  const bound = await world.gateway.agent(["support"], { upstream: "pay" });
  expect([
    (await bound.send("/v1/charges/ch_1")).status,
    (await world.agent.send("/v1/charges/ch_1")).status,
  ]).toEqual([200, 403]);
  expect(world.upstream.received).toMatchObject([{ url: "/v1/charges/ch_1" }]);
});

test("a revoked key is refused through a cache that had it, and so are its unspent approvals", async () => {
  const { admin } = world.gateway;
  const second = callerOf(world.gateway, await admin.must("POST", `/principals/${world.agent.id}/keys`));
  const { token } = await world.approvedRefund();
  await admin.must("DELETE", `/principals/${world.agent.id}/keys/${world.agent.keyId}`);
  expect((await refund(world.agent, 1)).status).toBe(401);
  expect((await refund(second, 9000, { headers: { "countersign-token": token } })).refusal).toBe(
    "token_void",
  );
  expect(world.upstream.received).toEqual([]);
  expect((await refund(second, 1)).status).toBe(200);
});

test("a deactivated agent is refused with a receipt, and its id is never reused", async () => {
  const { admin } = world.gateway;
  await refund(world.agent, 1);
  await admin.must("DELETE", `/principals/${world.agent.id}`);
  const reply = await refund(world.agent, 2);
  expect(await admin.receipt(reply.receiptId)).toMatchObject({
    refusal: "inactive_caller",
    requester: world.agent.id,
  });
  expect((await world.agent.api("GET", "/actions")).status).toBe(401);
  expect(
    (await admin.api("POST", "/principals", { id: world.agent.id.toUpperCase(), kind: "agent" })).refusal,
  ).toBe("conflict");
  expect(world.upstream.received).toHaveLength(1);
});

test("an approval ends when its approver is deactivated", async () => {
  const leaver = await world.gateway.person(["finance"]);
  await leaver.approve((await refund(world.agent, 9000)).json.error.action_id);
  await world.gateway.admin.must("DELETE", `/principals/${leaver.id}`);
  expect([(await refund(world.agent, 9000)).status, world.upstream.received]).toEqual([428, []]);
});

test("every route refuses a caller without a key, and an agent with every role wherever it is not for agents", async () => {
  const { paths } = (await rawRequest(world.gateway.url, "/gate/openapi.json")).json;
  const agent = await world.gateway.agent(["admin", "security", "auditor", "approver", "finance"]);
  const forAgents = [];
  for (const [template, methods] of Object.entries(paths)) {
    for (const [method, { description }] of Object.entries(methods)) {
      const [path, options] = [template.replace(/\{\w+\}/g, "x"), { method: method.toUpperCase() }];
      expect((await rawRequest(world.gateway.url, path, options)).status, template).toBe(401);
      if (description.includes("agents")) forAgents.push(template);
      else expect((await agent.send(path, options)).refusal, `${method} ${template}`).toBe("forbidden");
    }
  }
  expect(Object.keys(paths).length).toBeGreaterThan(15);
  expect(
    forAgents.filter((path) => /approve|deny|kills|principals|policy|ledger|changes/.test(path)),
  ).toEqual(["/gate/v1/principals/{id}/record"]);
  const recordOf = async ({ id }) => (await agent.api("GET", `/principals/${id}/record`)).status;
  expect([await recordOf(agent), await recordOf(world.agent)]).toEqual([200, 404]);
});

test("people need their roles, and cannot make calls", async () => {
  const refusals = await Promise.all([
    world.finance.api("POST", "/kills", { scope: "all", reason: "x" }),
    world.finance.api("GET", "/policy"),
    world.finance.api("GET", "/ledger/export"),
    world.finance.api("POST", "/principals", { id: "x", kind: "person", roles: ["admin"] }),
    refund(world.gateway.admin, 1),
  ]);
  expect(new Set(refusals.map(({ refusal }) => refusal))).toEqual(new Set(["forbidden"]));
});

test("an agent cannot read, run or cancel another's action, also on its own shard", async () => {
  const { id } = await world.approvedRefund();
  const { receiptId } = await refund(world.agent, 1);
  for (const other of await Promise.all([1, 2, 3, 4, 5].map(() => world.gateway.agent()))) {
    const replies = await Promise.all([
      other.api("GET", `/actions/${id}`),
      other.api("POST", `/actions/${id}/execute`),
      other.api("POST", `/actions/${id}/cancel`),
      other.api("GET", `/receipts/${receiptId}`),
    ]);
    expect(replies.map(({ status }) => status)).toEqual([404, 404, 404, 404]);
    expect((await other.must("GET", `/actions?agent=${world.agent.id}`)).items).toEqual([]);
  }
  expect(world.upstream.received).toHaveLength(1);
});

test("no key, secret or body reaches a log, a receipt or a list", async () => {
  const { receiptId } = await refund(world.agent, 1, { charge: "ch_private" });
  const logged = () =>
    world.gateway.logs.filter((line) => line.includes(receiptId)).map((line) => JSON.parse(line));
  await expect.poll(logged).toMatchObject([
    {
      event: "decision",
      requester: world.agent.id,
      operation: "pay.refund",
      decision: "ALLOW",
      outcome: "admitted",
    },
  ]);
  const seen = [
    ...world.gateway.logs,
    (await world.gateway.ledger()).text,
    (await world.finance.api("GET", "/principals")).text,
  ].join("\n");
  for (const secret of [world.agent.key, world.gateway.admin.key, PAY_SECRET, "ch_private"])
    expect(seen).not.toContain(secret);
});

test("a proposal that holds the agent's key is refused, and so is shown to nobody", async () => {
  const reply = await world.agent.api("POST", "/actions", { request: refundRequest(9000, world.agent.key) });
  expect(reply.refusal).toBe("bad_request");
  expect((await world.finance.must("GET", `/actions?agent=${world.agent.id}`)).items).toEqual([]);
});

test("a bad policy never replaces the active one, and If-Match guards against a lost update", async () => {
  const put = (body, headers) =>
    world.gateway.admin.send("/gate/v1/policy", { method: "PUT", body, headers });
  const active = await world.gateway.admin.api("GET", "/policy");
  expect((await put(active.text.replace("amount > 5000", "amont > 5000"))).json.detail).toMatch(
    /line \d+.*"amont".*"amount"/,
  );
  expect((await put(`${active.text}# edited`, { "if-match": '"sha256:other"' })).status).toBe(412);
  expect((await world.gateway.admin.api("GET", "/policy")).text).toBe(active.text);
  expect((await put(`${active.text}# edited`, { "if-match": active.headers.etag })).status).toBe(200);
});

test("today's BLOCK beats an approval, and a moved upstream voids it", async () => {
  const { url } = world.upstream;
  const { token } = await world.approvedRefund();
  const present = async () =>
    (await refund(world.agent, 9000, { headers: { "countersign-token": token } })).refusal;
  await world.gateway.setPolicy(
    paymentsPolicy(url, { rules: "  - { id: stop, operations: [pay.refund], decision: BLOCK }" }),
  );
  expect(await present()).toBe("policy_blocked");
  await world.gateway.setPolicy(paymentsPolicy(`${url}/moved`));
  await world.gateway.setPolicy(paymentsPolicy(url));
  expect([await present(), world.upstream.received]).toEqual(["token_void", []]);
});

test("a key ends at its expires_at", async () => {
  const agent = await world.gateway.agent(["support"], {
    expires_at: new Date(Date.now() + 600_000).toISOString(),
  });
  expect((await refund(agent, 1)).status).toBe(200);
  await world.gateway.advanceClock(600_000);
  expect((await refund(agent, 1)).refusal).toBe("inactive_caller");
});
