import * as fc from "fast-check";
import { createLocalJWKSet, jwtVerify } from "jose";
import { expect, test } from "vitest";
import { contractDigest, createIssuer } from "../../support/issuer.ts";
import { paymentsPolicy, refund, refundRequest, usePayments } from "../../support/payments.ts";

const issuer = await createIssuer();
const es256 = await createIssuer({ iss: "https://es.example", alg: "ES256" });
const readsOnly = await createIssuer({ iss: "https://reads.example", operations: ["pay.charge"] });
const stranger = await createIssuer();

const world = usePayments((url) =>
  paymentsPolicy(url, {
    rules: `  - { id: closing, operations: [pay.close], decision: REQUIRE_APPROVAL, passkey: true }
  - { id: twin, operations: ["twin.*"], decision: ALLOW }`,
    more: `issuers: [${issuer.entry}, ${es256.entry}, ${readsOnly.entry}]`,
  }).replace(
    "upstreams:",
    `upstreams:\n  twin: { url: "${url}", operations: { any: { match: "* /{rest*}" } } }`,
  ),
);
const REQUEST = refundRequest(9000);
const present = (token, agent = world.agent) =>
  refund(agent, 9000, { headers: { "countersign-token": token } });
const now = () => Math.floor(Date.now() / 1000);

test("the gateway's token verifies with jose against its published keys, with the documented claims", async () => {
  const { id, token, action_hash } = await world.approvedRefund();
  const expected = {
    typ: "countersign+jwt",
    issuer: "countersign:acme",
    audience: "acme",
    subject: world.agent.id,
  };
  const { payload } = await jwtVerify(token, createLocalJWKSet(await world.gateway.jwks()), expected);
  expect(payload).toMatchObject({ jti: id, action_hash, request_digest: contractDigest(REQUEST) });
});

test.each([
  ["Ed25519", issuer],
  ["ES256", es256],
])("an outside %s token stands for the people, once", async (_alg, signer) => {
  const token = await signer.sign(world.agent.id, REQUEST, { jti: `once-${world.agent.id}` });
  const replies = await Promise.all(Array.from({ length: 20 }, () => present(token)));
  expect(replies.filter(({ refusal }) => refusal === "token_spent")).toHaveLength(19);
  const { receiptId } = replies.find(({ status }) => status === 200);
  expect(await world.agent.receipt(receiptId)).toMatchObject({
    iss: JSON.parse(signer.entry).iss,
    jti: `once-${world.agent.id}`,
    verification_status: "verified",
  });
  expect(world.upstream.received).toHaveLength(1);
  expect(world.upstream.received[0].headers).not.toHaveProperty("countersign-token");
});

test("a token respelled so that it still verifies is spent all the same", async () => {
  const token = await issuer.sign(world.agent.id, REQUEST);
  const respelled = token.slice(0, -1) + String.fromCharCode(token.charCodeAt(token.length - 1) + 1);
  expect((await present(token)).status).toBe(200);
  expect((await present(respelled)).refusal).toMatch(/^token_(spent|invalid)$/);
  expect(world.upstream.received).toHaveLength(1);
});

test("max_uses is capped by the rules", async () => {
  const token = await issuer.sign(world.agent.id, REQUEST, { max_uses: 50 });
  await Promise.all(Array.from({ length: 6 }, () => present(token)));
  expect(world.upstream.received).toHaveLength(3);
});

test.each([
  ["wrong_audience", () => ({ aud: "other" })],
  ["wrong_subject", () => ({ sub: "other" })],
  ["token_expired", () => ({ iat: now() - 60, exp: now() - 1 })],
  ["token_not_yet_valid", () => ({ nbf: now() + 120 })],
  ["token_not_yet_valid", () => ({ iat: now() + 120 })],
  ["token_invalid", () => ({ exp: now() + 90_000 })],
  ["token_invalid", () => ({ exp: undefined })],
  ["token_invalid", () => ({ iss: "https://nobody.example" })],
  ["token_invalid", () => ({ iss: "countersign:acme" })],
  ["token_invalid", () => ({ padding: "x".repeat(9000) })],
  ["digest_mismatch", () => ({ request_digest: contractDigest(refundRequest(1)) })],
])("a bad claim is refused as %s, with a receipt, and spends nothing (%#)", async (code, claims) => {
  const jti = world.agent.id;
  const reply = await present(await issuer.sign(world.agent.id, REQUEST, { jti, ...claims() }));
  expect([reply.status, reply.refusal, world.upstream.received]).toEqual([403, code, []]);
  expect(await world.agent.receipt(reply.receiptId)).toMatchObject({
    refusal: code,
    execution_status: "not_executed",
  });
  expect((await present(await issuer.sign(world.agent.id, REQUEST, { jti }))).status).toBe(200);
});

test("a token that is unsigned, mistyped, or not from a key trusted for the operation is refused", async () => {
  const [, claims] = (await issuer.sign(world.agent.id, REQUEST)).split(".");
  const tokens = [
    "",
    "not.a.token",
    `${Buffer.from('{"alg":"none","typ":"countersign+jwt"}').toString("base64url")}.${claims}.`,
    await issuer.sign(world.agent.id, REQUEST, {}, { typ: "JWT" }),
    await stranger.sign(world.agent.id, REQUEST),
    await readsOnly.sign(world.agent.id, REQUEST),
  ];
  for (const token of tokens) expect((await present(token)).refusal).toBe("token_invalid");
  expect(world.upstream.received).toEqual([]);
});

test("no token beats a BLOCK or stands for a passkey", async () => {
  const intern = await world.gateway.agent(["support", "intern"]);
  expect((await present(await issuer.sign(intern.id, REQUEST), intern)).refusal).toBe("policy_blocked");
  const token = await issuer.sign(world.agent.id, {
    upstream: "pay",
    method: "DELETE",
    path: "/v1/accounts/a1",
  });
  const closing = await world.agent.send("/proxy/pay/v1/accounts/a1", {
    method: "DELETE",
    headers: { "countersign-token": token },
  });
  expect([closing.refusal, world.upstream.received]).toEqual(["token_invalid", []]);
});

test("changing any one part of an approved request is refused, and the approved one still runs", async () => {
  const other = await world.gateway.agent();
  const word = fc.stringMatching(/^[a-z]{1,8}$/);
  const changes = {
    method: (request) => ({ ...request, method: "PATCH" }),
    path: (request) => ({ ...request, path: `${request.path}x` }),
    query: (request) => ({ ...request, query: `${request.query}x` }),
    header: (request) => ({ ...request, headers: { ...request.headers, "if-match": "changed!" } }),
    addedHeader: (request) => ({ ...request, headers: { ...request.headers, "if-none-match": "*" } }),
    byte: (request, at) => ({
      ...request,
      body: request.body.map((byte, index) => (index === at % request.body.length ? byte ^ 1 : byte)),
    }),
    upstream: (request) => ({ ...request, upstream: "twin" }),
    agent: (request) => ({ ...request, agent: other }),
  };
  const send = ({ agent, upstream, method, path, query, headers, body }, token) =>
    agent.send(`/proxy/${upstream}${path}?${query}`, {
      method,
      body,
      headers: { ...headers, "countersign-token": token },
    });

  await fc.assert(
    fc.asyncProperty(
      word,
      word,
      word,
      fc.uint8Array({ minLength: 1 }),
      fc.nat(),
      async (name, value, tag, bytes, at) => {
        const headers = { "content-type": "application/octet-stream", "if-match": tag };
        const place = {
          upstream: "pay",
          method: "PUT",
          path: `/files/${name}`,
          query: `v=${value}`,
          headers,
        };
        const request = { ...place, agent: world.agent, body: Buffer.from(bytes) };
        const { token } = await world.agent.must("POST", "/actions", {
          request: { ...place, body_base64: request.body.toString("base64") },
        });
        world.upstream.reset();
        for (const [part, change] of Object.entries(changes)) {
          expect((await send(change(request, at), token)).refusal, part).toBe(
            part === "agent" ? "wrong_subject" : "digest_mismatch",
          );
        }
        expect((await send(request, token)).status).toBe(200);
        expect(world.upstream.received).toMatchObject([
          { method: "PUT", url: `${place.path}?${place.query}`, headers, body: request.body },
        ]);
      },
    ),
    { seed: 4, numRuns: 15 },
  );
});

test("an outside token is void unless it was issued more than 5 s after a kill's release", async () => {
  const { admin } = world.gateway;
  const before = await issuer.sign(world.agent.id, REQUEST);
  const kill = await admin.must("POST", "/kills", { scope: `agent:${world.agent.id}`, reason: "test" });
  const { released_at } = await admin.must("POST", `/kills/${kill.id}/release`, { reason: "over" });
  const issuedAfter = (seconds) =>
    issuer.sign(world.agent.id, REQUEST, { iat: Math.floor(Date.parse(released_at) / 1000) + seconds });
  await world.gateway.advanceClock(7000);
  expect([(await present(before)).refusal, (await present(await issuedAfter(5))).refusal]).toEqual([
    "token_void",
    "token_void",
  ]);
  expect((await present(await issuedAfter(7))).status).toBe(200);
});
