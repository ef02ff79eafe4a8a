import { brotliCompressSync, createGzip, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { hashBytes } from "../../../src/kernel/model/hash.ts";
import { usePayments } from "../../support/payments.ts";
import { factsPolicy } from "./support.ts";

const world = usePayments(factsPolicy);
const CHARGE =
  '{"id":9007199254740993,"card":{"number":"4242","numbe\\u0072":"4242"},"refunds":[{"secret":"4242"},{"id":1}]}';
const SHOWN =
  '{"id":9007199254740993,"card":{"number":"[hidden]"},"refunds":[{"secret":"[hidden]"},{"id":1}]}';
const EVENTS = { "content-type": "text/event-stream" };

function read(status, headers, body, sent = {}) {
  world.upstream.respond = (_received, response) =>
    response.writeHead(status, { etag: '"1"', ...headers }).end(body);
  return world.agent.send("/proxy/pay/charges/ch_1", { headers: sent });
}

test.each([
  ["plain", {}, CHARGE],
  ["gzipped", { "content-encoding": "gzip" }, gzipSync(CHARGE)],
  ["in brotli", { "content-encoding": "br" }, brotliCompressSync(CHARGE)],
  ["labelled as a download", { "content-type": "application/octet-stream" }, CHARGE],
])(
  "members of a reply that is %s are hidden, and its receipt has the hash of what is left",
  async (_name, headers, body) => {
    const reply = await read(200, headers, body);
    expect([reply.text, reply.headers.etag]).toEqual([SHOWN, undefined]);
    expect((await world.agent.receipt(reply.receiptId)).response_hash).toBe(hashBytes(SHOWN));
  },
);

test("they are hidden in an error and in each event of a stream", async () => {
  expect((await read(402, {}, CHARGE)).text).toBe(SHOWN);
  expect((await read(200, EVENTS, `data: ${CHARGE}\n\ndata: 4242 in prose\n\ndata: [DONE]\n\n`)).text).toBe(
    `data: ${SHOWN}\n\ndata: [DONE]\n\n`,
  );
  world.upstream.respond = (_received, response) => {
    const gzip = createGzip();
    gzip.pipe(response.writeHead(200, { ...EVENTS, "content-encoding": "gzip" }));
    gzip.write(`data: ${CHARGE}\n\n`);
    gzip.flush(() => gzip.end(`data: ${CHARGE}\n\n`));
  };
  expect((await world.agent.send("/proxy/pay/charges/ch_1")).text).toBe(`data: ${SHOWN}\n\n`.repeat(2));
});

test.each([
  ["XML", 200, { "content-type": "application/xml" }, "<number>4242</number>"],
  ["lines of JSON", 200, {}, `${CHARGE}\n${CHARGE}`],
  ["a part", 206, { "content-range": "bytes 30-33/99" }, "4242"],
  ["an unknown encoding", 200, { "content-encoding": "rot13" }, "{4242"],
])("a reply that is %s is withheld, with word that the call ran", async (_name, status, headers, body) => {
  const reply = await read(status, headers, body, { range: "bytes=30-33", accept: "application/xml" });
  expect([reply.text.includes("4242"), reply.json.message]).toEqual([
    false,
    expect.stringMatching(/^ALREADY EXECUTED: The call ran/),
  ]);
  expect(world.upstream.received[0].headers.range).toBeUndefined();
  expect((await world.agent.receipt(reply.receiptId)).execution_status).toBe("succeeded");
});

test("an error that is not JSON keeps its status and loses its text", async () => {
  const reply = await read(500, {}, "Failed for 4242");
  expect([reply.status, reply.text.includes("4242")]).toEqual([500, false]);
});

test.each(["if-none-match", "if-match"])("a guess in %s is not put to the upstream", async (name) => {
  const reply = await read(304, {}, "", { [name]: '"1"' });
  expect([reply.refusal, world.upstream.received]).toEqual(["bad_request", []]);
  expect(reply.json.message).toContain(`Leave out ${name}`);
});
