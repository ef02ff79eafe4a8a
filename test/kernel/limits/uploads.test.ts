import { afterEach, describe, expect, onTestFinished, test } from "vitest";
import { refund, usePayments } from "../../support/payments.ts";
import { engageKill, openRequest, releaseKills } from "../support/connections.ts";

const world = usePayments();
const MIB = 1024 * 1024;
const FILE = { "content-type": "application/octet-stream" };
const opened = [];
afterEach(async () => {
  for (const sent of opened.splice(0)) sent.destroy();
  await releaseKills(world.gateway);
});

/** Sends the start of a body, and no more. */
function stall(framing, { path = "/proxy/pay/files/stalled", type = FILE, bytes = 100 } = {}) {
  const upload = openRequest(world.gateway, world.agent, path, {
    method: "POST",
    headers: { ...type, ...framing },
  });
  upload.sent.write(Buffer.alloc(bytes, " "));
  opened.push(upload.sent);
  return upload;
}

const FRAMINGS = [
  ["a large body", { "content-length": 10 * MIB }],
  ["a small body", { "content-length": 1000 }],
  ["a chunked body", { "transfer-encoding": "chunked" }],
];

describe.each([
  ["a call", {}],
  ["a proposal", { path: "/gate/v1/actions", type: { "content-type": "application/json" } }],
])("%s is refused before its body has come", (_name, options) => {
  test.each([
    ["killed", ({ id }) => engageKill(world.gateway, `agent:${id}`)],
    ["inactive_caller", ({ id }) => world.gateway.admin.must("DELETE", `/principals/${id}`)],
    [
      "unknown_caller",
      ({ id, keyId }) => world.gateway.admin.must("DELETE", `/principals/${id}/keys/${keyId}`),
    ],
  ])("as %s, also by a Worker that has not heard of it", async (code, stop) => {
    await refund(world.agent, 1);
    await stop(world.agent);
    const uploads = FRAMINGS.map(([, framing]) => stall(framing, options));
    // The two that have room keep coming, so that no stall can be what ends them.
    const feeding = setInterval(() => {
      for (const { sent } of [uploads[0], uploads[2]]) sent.write(Buffer.alloc(32 * 1024, " "));
    }, 2000);
    onTestFinished(() => clearInterval(feeding));
    const replies = await Promise.all(uploads.map(({ reply }) => reply));
    expect(replies.map(({ refusal }) => refusal)).toEqual([code, code, code]);
    expect(world.upstream.received).toHaveLength(1);
  });
});

test("stalled uploads hold up no neighbour, are ended with their reason, and give their memory back", async () => {
  const stalled = [
    ...FRAMINGS.map(([, framing]) => stall(framing)),
    ...[1, 2].map(() => stall({ "content-length": 10 * MIB }, { bytes: 9 * MIB })),
  ];
  let answered = 0;
  for (const { reply } of stalled) void reply.then(() => answered++);
  const upload = (agent) =>
    agent.send("/proxy/pay/files/whole", { body: Buffer.alloc(10 * MIB), headers: FILE });
  const neighbour = await world.gateway.agent();
  expect(
    (await Promise.all([upload(neighbour), refund(world.agent, 1)])).map(({ status }) => status),
  ).toEqual([200, 200]);
  expect(answered).toBe(0);

  for (const { reply } of stalled) {
    const { status, ended } = await reply;
    expect([status, await ended]).toEqual([408, expect.stringContaining("less than 64 KiB came in 10s")]);
  }
  expect((await upload(world.agent)).status).toBe(200);
  expect(world.upstream.received.map(({ url }) => url).sort()).toEqual([
    "/files/whole",
    "/files/whole",
    "/v1/refunds",
  ]);
});

test("an upload that keeps coming may take longer than a stall may", async () => {
  const part = Buffer.alloc(64 * 1024, 7);
  const { sent, reply } = stall({ "content-length": 12 * part.length }, { bytes: 0 });
  for (let parts = 0; parts < 12; parts++) {
    sent.write(part);
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
  expect((await reply).status).toBe(200);
  expect(world.upstream.received[0].body.equals(Buffer.alloc(12 * part.length, 7))).toBe(true);
});
