import { gzipSync } from "node:zlib";
import canonicalize from "canonicalize";
import { expect, onTestFinished, test, vi } from "vitest";
import { hashBytes } from "../../../../src/kernel/model/hash.ts";
import { startGateway } from "../../../support/gateway.ts";
import { signIn } from "../../../support/passkey.ts";
import { paymentsPolicy, refund, usePayments } from "../../../support/payments.ts";

const LIMIT = 10 * 1024 * 1024;
const HELD_UPLOADS = `
  - id: held-uploads
    operations: [pay.files]
    when: path.rest.startsWith("held")
    decision: REQUIRE_APPROVAL
    approvers: { role: finance }`;
const world = usePayments((url) => paymentsPolicy(url, { rules: HELD_UPLOADS }));
const bodies = Array.from({ length: 10 }, (_, index) => Buffer.alloc(LIMIT, index + 1));

const upload = (body, index, headers, agent = world.agent) =>
  agent.send(`/proxy/pay/files/${index}`, {
    method: "PUT",
    body,
    headers: { "content-type": "application/octet-stream", ...headers },
  });

/** Keeps each upload's reply back until it is ended from the list. */
function holdReplies() {
  const held = [];
  world.upstream.respond = ({ method }, response) =>
    method === "PUT" ? held.push(response) : response.end();
  return held;
}

async function expectInTurns(held, replies, atOnce) {
  for (let done = 0; done < replies.length; done += atOnce) {
    await expect.poll(() => held.length).toBeGreaterThanOrEqual(atOnce);
    expect((await refund(world.agent, 1)).status).toBe(200);
    expect(held).toHaveLength(atOnce);
    for (const response of held.splice(0)) response.end();
  }
  expect((await Promise.all(replies)).map(({ status }) => status)).toEqual(replies.map(() => 200));
}

function expectAllWhole() {
  const uploads = world.upstream.received.filter(({ method }) => method === "PUT");
  expect(Object.fromEntries(uploads.map(({ url, body }) => [url, hashBytes(body)]))).toEqual(
    Object.fromEntries(bodies.map((body, index) => [`/files/${index}`, hashBytes(body)])),
  );
}

test("one agent's ten bodies of the largest size pass two at a time and arrive whole", async () => {
  await expectInTurns(
    holdReplies(),
    bodies.map((body, index) => upload(body, index)),
    2,
  );
  expectAllWhole();
});

test("chunked, they never pass more than two at a time either", async () => {
  const open = new Set();
  let most = 0;
  world.upstream.respond = (_received, response) => {
    most = Math.max(most, open.add(response).size);
    setTimeout(() => open.delete(response) && response.end(), 100);
  };
  const replies = await Promise.all(
    bodies.map((body, index) => upload(body, index, { "transfer-encoding": "chunked" })),
  );
  expect(replies.map(({ status }) => status)).toEqual(bodies.map(() => 200));
  expect(most).toBeLessThanOrEqual(2);
  expectAllWhole();
});

test("chunked bodies reserve what has arrived, so many of middling size pass together", async () => {
  const body = bodies[0].subarray(0, 300_000);
  const sent = Array.from({ length: 30 }, (_, index) =>
    upload(body, index, { "transfer-encoding": "chunked" }),
  );
  await expectInTurns(holdReplies(), sent, 30);
});

test("small gzipped bodies that are large once parsed hold no memory while their upstream is slow", async () => {
  const body = gzipSync("{}".padEnd(LIMIT));
  const headers = { "content-type": "application/json", "content-encoding": "gzip" };
  await expectInTurns(
    holdReplies(),
    [0, 1, 2].map((index) => upload(body, index, headers)),
    3,
  );
  const uploads = world.upstream.received.filter(({ method }) => method === "PUT");
  expect(uploads.map((received) => received.body.equals(body))).toEqual([true, true, true]);
});

test("calls that wait for approval hold no memory, and still send their own bodies", async () => {
  const held = [0, 1, 2, 3].map((index) => upload(bodies[index], `held-${index}`, { prefer: "wait=45" }));
  const pending = async () => (await world.agent.must("GET", "/actions?status=pending")).items;
  await expect.poll(async () => (await pending()).length).toBe(4);
  expect((await upload(bodies[4], 4)).status).toBe(200);
  for (const { id } of await pending())
    await expect.poll(async () => (await world.finance.approve(id).catch(String)).status).toBe(200);
  expect((await Promise.all(held)).map(({ status }) => status)).toEqual([200, 200, 200, 200]);
  for (const index of [0, 1, 2, 3])
    expect(
      world.upstream.received.find(({ url }) => url === `/files/held-${index}`).body.equals(bodies[index]),
    ).toBe(true);
});

test("approved bodies that are executed together take turns too", async () => {
  const ids = [];
  for (const index of [0, 1, 2, 3]) {
    ids.push((await upload(bodies[index].subarray(0, 0.8 * LIMIT), `held-${index}`)).json.error.action_id);
    await world.finance.approve(ids[index]);
  }
  await expectInTurns(
    holdReplies(),
    ids.map((id) => world.agent.api("POST", `/actions/${id}/execute`)),
    2,
  );
});

test.each([
  ["text", "é\tline\r\n", { body: "é\tline\r\n" }],
  ["control characters", "\0\0\0", { body_base64: "AAAA" }],
])("a held file of %s is read back in the form that keeps it small", async (_name, body, shown) => {
  const { request } = await world.agent.action((await upload(body, "held")).json.error.action_id);
  expect({ body: request.body, body_base64: request.body_base64 }).toEqual(shown);
});

test("an agent that has used its share of memory waits alone, is told the limit, and passes when it asks again", async () => {
  const pending = await upload(bodies[3].subarray(0, 0.6 * LIMIT), "held");
  const { id, action_hash } = await world.agent.action(pending.json.error.action_id);
  const [browser, neighbour] = [await signIn(world.gateway, world.finance), await world.gateway.agent()];
  const own = { upload: () => upload(bodies[2], 2), record: () => world.agent.api("GET", `/actions/${id}`) };
  const others = {
    neighbour: () => neighbour.send("/proxy/pay/files/5", { body: bodies[5] }),
    packet: () => world.finance.api("GET", `/actions/${id}/packet`),
    page: () => browser.get(`/actions/${id}`),
    download: () => browser.get(`/actions/${id}/body`),
    approval: () => world.finance.api("POST", `/actions/${id}/approve`, { action_hash }),
  };
  const held = holdReplies();
  const first = Promise.all([0, 1].map((index) => upload(bodies[index], index)));
  await expect.poll(() => held.length).toBe(2);
  const refused = Promise.all(Object.values(own).map((ask) => ask()));
  for (const [name, ask] of Object.entries(others)) expect((await ask()).status, name).toBe(200);
  for (const reply of await refused)
    expect(reply).toMatchObject({
      refusal: "rate_limited",
      text: expect.stringContaining("share of 21 MiB"),
    });
  expect(world.upstream.received.map(({ url }) => url).sort()).toEqual(["/files/0", "/files/1", "/files/5"]);

  world.upstream.reset();
  for (const response of held) response.end();
  await first;
  for (const [name, ask] of Object.entries(own)) expect((await ask()).status, name).toBe(200);
});

test("one byte more is refused, and the refusal reaches a client that is still sending", async () => {
  const body = Buffer.alloc(LIMIT + 1);
  for (let sent = 0; sent < 10; sent++) expect((await upload(body, 0)).refusal).toBe("too_large");
  expect(world.upstream.received).toEqual([]);
});

test("the largest JSON of two-byte text is held and read back within an isolate's heap, under its true hash", async () => {
  // Local workerd has no memory limit. This is 128 MB, less the bodies' own bytes.
  vi.stubEnv("MINIFLARE_WORKERD_V8_FLAGS", "--max-old-space-size=85");
  const policy = paymentsPolicy(world.upstream.url, { rules: HELD_UPLOADS });
  const gateway = await startGateway({ policy }).finally(() => vi.unstubAllEnvs());
  onTestFinished(gateway.stop);
  const agent = await gateway.agent();
  const body = JSON.stringify({ text: `✓${"x".repeat(LIMIT - 40)}` });
  const held = await upload(body, "held", { "content-type": "application/json" }, agent);
  const { action, action_hash } = await agent.action(held.json.error.action_id);
  expect(hashBytes(canonicalize(action))).toBe(action_hash);
});
