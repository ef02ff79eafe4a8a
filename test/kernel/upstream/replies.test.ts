import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { request } from "node:http";
import { brotliCompressSync, createGzip, deflateSync, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { PAY_SECRET, usePayments } from "../../support/payments.ts";

const world = usePayments();
const get = (path = "/x", options = {}) => world.agent.send(`/proxy/pay/files${path}`, options);
const fetched = (path = "/x") =>
  fetch(`${world.gateway.url}/proxy/pay/files${path}`, {
    headers: { authorization: `Bearer ${world.agent.key}` },
  });
const sha256 = (bytes) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
const answer = (status, headers, body) => {
  world.upstream.respond = (_, response) => response.writeHead(status, headers).end(body);
};
const sized = (body, headers = {}) => ({ ...headers, "content-length": Buffer.byteLength(body) });

/** The upstream's half-open reply and the agent's view of it. */
async function openStream(headers) {
  const upstreamSide = new Promise((resolve) => {
    world.upstream.respond = (_, response) => {
      response.writeHead(200, headers).flushHeaders();
      resolve(response);
    };
  });
  const options = { headers: { authorization: `Bearer ${world.agent.key}` }, agent: false };
  const sent = request(`${world.gateway.url}/proxy/pay/files/x`, options).on("error", () => {});
  const replied = once(sent.end(), "response");
  return {
    upstream: await upstreamSide,
    sent,
    replied: replied.then(([reply]) => reply.on("error", () => {})),
  };
}

describe("bytes", () => {
  const encodings = { gzip: gzipSync, br: brotliCompressSync, deflate: deflateSync };
  const cases = Object.keys(encodings).flatMap((name) => [
    [name, 100],
    [name, 200_000],
  ]);

  test.each(cases)(
    "a %s reply of %i random bytes arrives as it was sent, and decodes",
    async (name, size) => {
      const text = randomBytes(size).toString("base64");
      const bytes = encodings[name](text);
      for (const headers of [{ "content-encoding": name }, sized(bytes, { "content-encoding": name })]) {
        answer(200, headers, bytes);
        const reply = await get("/x", { headers: { "accept-encoding": name } });
        expect(reply.headers["content-encoding"]).toBe(name);
        expect(sha256(reply.bytes)).toBe(sha256(bytes));
        expect((await world.agent.receipt(reply.receiptId)).response_hash).toBe(sha256(bytes));
      }
      expect(await (await fetched()).text()).toBe(text);
    },
  );

  test("a short reply that unfolds past what is read whole still arrives", async () => {
    const bytes = gzipSync(Buffer.alloc(17 * 1024 * 1024));
    answer(200, sized(bytes, { "content-encoding": "gzip" }), bytes);
    const reply = await get();
    expect(reply.bytes.equals(bytes)).toBe(true);
    expect((await world.agent.receipt(reply.receiptId)).execution_status).toBe("succeeded");
  });

  test("the upstream is offered only encodings that the gateway can look into", async () => {
    await get("/x", { headers: { "accept-encoding": "gzip, deflate, br, zstd" } });
    await get("/x", { headers: { "accept-encoding": "*" } });
    await get();
    const offered = world.upstream.received.map(({ headers }) => headers["accept-encoding"]);
    expect(offered).toEqual(["gzip, deflate, br", "identity", undefined]);
  });

  test("HEAD keeps its length, and 204 and 304 their status", async () => {
    answer(200, { "content-length": 1234 });
    expect((await get("/x", { method: "HEAD" })).headers["content-length"]).toBe("1234");
    for (const status of [204, 304]) {
      answer(status, { etag: '"a"' });
      expect(await get()).toMatchObject({ status, text: "", headers: { etag: '"a"' } });
    }
  });

  test("an upstream's own error is passed on, and cannot pose as a refusal", async () => {
    answer(402, { "countersign-refusal": "killed", "set-cookie": "s=1", "request-id": "req_9" }, "declined");
    const reply = await get();
    expect(reply).toMatchObject({ status: 402, text: "declined", refusal: undefined });
    expect(reply.headers["set-cookie"]).toBeUndefined();
    expect(await world.agent.receipt(reply.receiptId)).toMatchObject({
      execution_status: "failed",
      upstream_request_id: "req_9",
    });
  });
});

describe("streams", () => {
  test("an event arrives before the next is sent, and leaving ends the upstream's stream", async () => {
    const { upstream, sent, replied } = await openStream({ "content-type": "text/event-stream" });
    upstream.write("data: one\n\n");
    const reply = await replied;
    expect(String(await once(reply, "data"))).toBe("data: one\n\n");
    const closed = once(upstream, "close");
    sent.socket.resetAndDestroy();
    await closed;
    expect((await world.agent.receipt(reply.headers["countersign-receipt"])).execution_status).toBe(
      "unknown",
    );
  });

  test("a compressed stream is passed on as it is flushed", async () => {
    const { upstream, replied } = await openStream({ "content-encoding": "gzip" });
    const gzip = createGzip();
    gzip.pipe(upstream);
    gzip.write("line one\n");
    gzip.flush();
    const reply = await replied;
    await once(reply, "data");
    gzip.end();
    await once(reply, "end");
  });

  test("a client that leaves in the middle of a reply still gets a receipt with the whole hash", async () => {
    const { upstream, sent, replied } = await openStream({});
    upstream.write("first");
    const reply = await replied;
    await once(reply, "data");
    sent.socket.resetAndDestroy();
    await world.agent.send("/gate/health");
    const rest = randomBytes(2_000_000);
    upstream.end(rest);
    expect(await world.agent.receipt(reply.headers["countersign-receipt"])).toMatchObject({
      execution_status: "succeeded",
      response_hash: sha256(Buffer.concat([Buffer.from("first"), rest])),
    });
  });

  test("a stream that the upstream cuts short never looks whole", async () => {
    const { upstream, replied } = await openStream({});
    upstream.write("half");
    const reply = await replied;
    await once(reply, "data");
    upstream.destroy();
    await new Promise((resolve) => reply.on("close", resolve));
    expect(reply.complete).toBe(false);
    expect((await world.agent.receipt(reply.headers["countersign-receipt"])).execution_status).toBe(
      "unknown",
    );
  });

  test("a 100 MB reply reaches the client while the upstream is held back", async () => {
    const block = randomBytes(1_000_000);
    const { upstream, replied } = await openStream({ "content-length": 100 * block.length });
    const whole = createHash("sha256");
    let [sent, received, furthestAhead] = [0, 0, 0];
    const writing = (async () => {
      for (; sent < 100; sent++) {
        whole.update(block);
        if (!upstream.write(block)) await once(upstream, "drain");
        furthestAhead = Math.max(furthestAhead, sent - received / block.length);
      }
      upstream.end();
    })();
    const reply = await replied;
    const seen = createHash("sha256");
    for await (const chunk of reply) {
      received += chunk.length;
      seen.update(chunk);
    }
    await writing;
    const hash = whole.digest("hex");
    expect(seen.digest("hex")).toBe(hash);
    // What the three sockets between them can hold.
    expect(furthestAhead).toBeLessThan(50);
    expect((await world.agent.receipt(reply.headers["countersign-receipt"])).response_hash).toBe(
      `sha256:${hash}`,
    );
  });
});

describe("links", () => {
  test("a paging link leads back through the gateway, and one to another host leads to a refusal", async () => {
    const { url } = world.upstream;
    const link = `<${url}/files/x?page=2&a=b,c>; rel="next", <?page=9>; rel=last, <https://docs.example/a>; rel="help"`;
    answer(200, { link });
    const here = `${world.gateway.url}/proxy/pay`;
    expect((await get()).headers.link).toBe(
      `<${here}/files/x?page=2&a=b,c>; rel="next", <${here}/files/x?page=9>; rel=last, <https://docs.example/a>; rel="help"`,
    );

    answer(200, { link: '<https://elsewhere.example/x?page=2>; rel="next"' });
    const [, next] = /<(.*)>/.exec((await get()).headers.link);
    expect(next.startsWith(here)).toBe(true);
    const followed = await world.agent.send(new URL(next).pathname);
    expect(followed.refusal).toBe("policy_blocked");
    expect(followed.json.detail).toContain("elsewhere.example");
  });

  test("a redirect is handed back and never followed; only one within the upstream is rewritten", async () => {
    const elsewhere = `${world.upstream.url.replace("127.0.0.1", "localhost")}/files/y`;
    const here = `${world.gateway.url}/proxy/pay/files/y`;
    const locations = [
      [elsewhere, elsewhere],
      [`${world.upstream.url}/files/y`, here],
      ["/files/y", here],
      ["y", here],
    ];
    for (const [location, expected] of locations) {
      answer(302, { location });
      expect(await get()).toMatchObject({ status: 302, headers: { location: expected } });
    }
    expect(world.upstream.received.map(({ url }) => url)).toEqual(Array(4).fill("/files/x"));
  });
});

describe("an echoed credential", () => {
  const error = JSON.stringify({ error: `Bad key: ${PAY_SECRET}` });
  const masked = error.replace(PAY_SECRET, "*".repeat(PAY_SECRET.length));

  test("is taken out of headers, status text and bodies, plain or compressed", async () => {
    world.upstream.respond = (_, response) =>
      response
        .writeHead(401, `Bad ${PAY_SECRET}`, { "x-echo": `Bearer ${PAY_SECRET}`, "x-other": "1" })
        .end(error);
    const reply = await fetched();
    expect([await reply.text(), reply.headers.get("x-other")]).toEqual([masked, "1"]);
    expect(JSON.stringify([reply.statusText, ...reply.headers])).not.toContain(PAY_SECRET);

    answer(401, { "content-encoding": "gzip" }, gzipSync(error));
    expect(await (await fetched()).text()).toBe(masked);
    answer(200, sized(brotliCompressSync(error), { "content-encoding": "br" }), brotliCompressSync(error));
    expect(await (await fetched()).text()).toBe(masked);
    expect(world.gateway.logs.join()).not.toContain(PAY_SECRET);
  });

  test("is masked in a stream that splits it between two chunks", async () => {
    const { upstream, replied } = await openStream({});
    upstream.write(`key: ${PAY_SECRET.slice(0, 9)}`);
    const reply = await replied;
    const chunks = [];
    reply.on("data", (chunk) => chunks.push(chunk));
    await once(reply, "data");
    upstream.end(`${PAY_SECRET.slice(9)}, and not sk_up`);
    await once(reply, "end");
    expect(chunks.join("")).toBe(`key: ${"*".repeat(PAY_SECRET.length)}, and not sk_up`);
  });

  test("ends a compressed stream, in which it cannot be masked", async () => {
    answer(200, { "content-encoding": "gzip" }, gzipSync(`${"padding ".repeat(50_000)}${error}`));
    await expect(fetched().then((reply) => reply.text())).rejects.toThrow();
    expect(world.upstream.received).toHaveLength(1);
  });
});
