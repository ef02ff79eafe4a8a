import { expect, test } from "vitest";
import { hashBytes } from "../../src/core/hash.ts";
import { refund, usePayments } from "../support/payments.ts";

const LIMIT = 10 * 1024 * 1024;
const world = usePayments();
const bodies = Array.from({ length: 10 }, (_, index) => Buffer.alloc(LIMIT, index + 1));

const upload = (body, index, headers) =>
  world.agent.send(`/proxy/pay/files/${index}`, {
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

test.each([
  ["with a length", {}],
  ["chunked", { "transfer-encoding": "chunked" }],
])("ten bodies of the largest size, %s, pass two at a time and arrive whole", async (_name, headers) => {
  const held = holdReplies();
  const replies = Promise.all(bodies.map((body, index) => upload(body, index, headers)));
  for (let pair = 0; pair < 5; pair++) {
    await expect.poll(() => held.length).toBeGreaterThanOrEqual(2);
    expect((await refund(world.agent, 1)).status).toBe(200);
    expect(held).toHaveLength(2);
    for (const response of held.splice(0)) response.end();
  }
  expect((await replies).map(({ status }) => status)).toEqual(Array(10).fill(200));
  const uploads = world.upstream.received.filter(({ method }) => method === "PUT");
  expect(Object.fromEntries(uploads.map(({ url, body }) => [url, hashBytes(body)]))).toEqual(
    Object.fromEntries(bodies.map((body, index) => [`/files/${index}`, hashBytes(body)])),
  );
});

test("a large body that finds no room in time is shed unsent, and passes when it is sent again", async () => {
  const held = holdReplies();
  const first = Promise.all([0, 1].map((index) => upload(bodies[index], index)));
  await expect.poll(() => held.length).toBe(2);
  const shed = await upload(bodies[2], 2);
  expect([shed.status, shed.refusal]).toEqual([503, "unavailable"]);
  expect(world.upstream.received).toHaveLength(2);

  world.upstream.reset();
  for (const response of held) response.end();
  await first;
  expect((await upload(bodies[2], 2)).status).toBe(200);
});

test("one byte more is refused", async () => {
  expect((await upload(Buffer.alloc(LIMIT + 1), 0)).refusal).toBe("too_large");
  expect(world.upstream.received).toEqual([]);
});
