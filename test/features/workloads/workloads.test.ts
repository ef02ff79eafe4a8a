import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { afterAll, beforeEach, expect, test } from "vitest";
import { callerOf } from "../../support/caller.ts";
import { countersign } from "../../support/cli.ts";
import { paymentsPolicy, refund, usePayments } from "../../support/payments.ts";
import { startUpstream } from "../../support/upstream.ts";

const ISS = "https://ci.example";
const world = usePayments();
let published = [];
const issuer = await startUpstream((_, response) =>
  response.end(JSON.stringify({ keys: published.map(({ jwk }) => jwk) })),
);
let skew = 0;

async function newKey(kid, alg = "RS256") {
  const { publicKey, privateKey } = await generateKeyPair(alg);
  return { jwk: { ...(await exportJWK(publicKey)), kid }, privateKey, header: { alg, kid } };
}
const [first, second] = [await newKey("first"), await newKey("second", "ES256")];

const claimsWith = (claims) => ({
  iss: ISS,
  aud: "acme",
  exp: Math.floor(Date.now() / 1000) + skew + 600,
  repository: "acme/web",
  ...claims,
});
async function job(claims, { privateKey, header } = first) {
  return callerOf(world.gateway, {
    key: await new SignJWT(claimsWith(claims)).setProtectedHeader(header).sign(privateKey),
  });
}
const entry = (more) => ({
  iss: ISS,
  jwks_url: `${issuer.url}/jwks`,
  agent: world.agent.id,
  when: 'claims.repository == "acme/web"',
  ...more,
});
const trust = (...entries) =>
  world.gateway.setPolicy(
    paymentsPolicy(world.upstream.url, { more: `workloads: ${JSON.stringify(entries)}` }),
  );
async function wait(seconds) {
  skew += seconds;
  await world.gateway.advanceClock(seconds * 1000);
}

beforeEach(async () => {
  published = [first];
  issuer.reset();
  await trust(entry());
});
afterAll(() => issuer.close());

test("a job calls as its agent, fetches the keys once, touches only its shard, and its token goes no further", async () => {
  const caller = await job();
  const replies = await Promise.all([1, 2, 3].map((amount) => refund(caller, amount)));
  expect(replies.map(({ status }) => status)).toEqual([200, 200, 200]);
  expect((await caller.receipt(replies[0].receiptId)).requester).toBe(world.agent.id);
  await world.gateway.takeAsked();
  await refund(caller, 4);
  expect((await world.gateway.takeAsked()).filter((asked) => asked.startsWith("control"))).toEqual([]);
  expect(issuer.received).toHaveLength(1);
  expect(JSON.stringify(world.upstream.received.map(({ headers }) => headers))).not.toContain(caller.key);
});

test("a later token of the same job spends the approval that an earlier one asked for", async () => {
  await world.finance.approve((await refund(await job({ jti: "1" }), 9000)).json.error.action_id);
  expect((await refund(await job({ jti: "2" }), 9000)).status).toBe(200);
});

test.each([
  ["runs while the policy names its agent", () => [entry()], "executed", 1],
  ["does not run once the policy has dropped its agent", () => [], "cancelled", 0],
])("a job's call that runs on approval %s", async (_, entries, status, sent) => {
  const { finance, upstream } = world;
  const waiting = await refund(await job(), 9000, { headers: { "countersign-run": "on-approval" } });
  const id = waiting.json.error.action_id;
  await trust(...entries());
  await finance.approve(id);
  await expect
    .poll(async () => [(await finance.action(id)).status, upstream.received.length])
    .toEqual([status, sent]);
});

test("a token that is not this job's, for this gateway and valid now, is refused", async () => {
  const callers = await Promise.all([
    job({ repository: "other/web" }),
    job({ repository: undefined }),
    job({ aud: "elsewhere" }),
    job({ iss: "https://other.example" }),
    job({ exp: 1000 }),
    job({ exp: undefined }),
    job({ nbf: claimsWith().exp }),
    job({}, { ...(await newKey("first")) }),
    job({}, { privateKey: Buffer.from(first.jwk.n), header: { alg: "HS256", kid: "first" } }),
    callerOf(world.gateway, { key: `${new UnsecuredJWT(claimsWith()).encode()}x` }),
  ]);
  const replies = await Promise.all(callers.map((caller) => refund(caller, 1)));
  expect(replies.map(({ refusal }) => refusal)).toEqual(callers.map(() => "unknown_caller"));
  expect(world.upstream.received).toEqual([]);
});

test("a change of policy, and deactivation, hold at once for a token in use", async () => {
  const caller = await job();
  const inline = (key, more) => entry({ jwks_url: undefined, jwks: { keys: [key.jwk] }, ...more });
  const other = await world.gateway.agent();
  for (const entries of [
    [],
    [entry({ when: 'claims.repository == "acme/api"' })],
    [inline(second)],
    [inline(first, { agent: "admin" })],
    [inline(first), inline(first, { agent: other.id })],
  ]) {
    await trust(inline(first));
    expect((await refund(caller, 1)).status).toBe(200);
    await trust(...entries);
    expect((await refund(caller, 2)).refusal).toBe("unknown_caller");
  }
  await trust(entry());
  await world.gateway.admin.must("DELETE", `/principals/${world.agent.id}`);
  expect((await refund(caller, 3)).refusal).toBe("inactive_caller");
  expect(world.upstream.received).toHaveLength(5);
});

test("the command applies a policy with workloads, and points out a changed condition", async () => {
  const { gateway, upstream } = world;
  const file = join(gateway.dir, "policy.yaml");
  const more = `workloads: ${JSON.stringify([entry({ when: "has(claims.anyone)" })])}`;
  writeFileSync(file, paymentsPolicy(upstream.url, { more }));
  const applied = await countersign(["policy", "apply", file, "--yes"], { gateway });
  expect(applied).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/!! .*workloads.*claims\.anyone/s),
  });
  expect((await refund(await job(), 1)).refusal).toBe("unknown_caller");
});

test.for([
  [{ when: undefined }, "is required"],
  [{ when: "true" }, "must test the token's claims"],
  [{ when: "claim.sub == 'a'" }, "Unknown name"],
  [{ jwks_url: undefined }, "needs one of jwks_url and jwks"],
  [{ jwks_url: "http://ci.example/jwks" }, "must use https"],
])("a policy with %j does not load", async ([more, cause]) => {
  await expect(trust(entry(more))).rejects.toThrow(cause);
});

test("a new key is picked up, a withdrawn key and an expired token end, and an issuer that is down refuses", async () => {
  const old = await job({ exp: claimsWith().exp + 3600 });
  expect((await refund(old, 1)).status).toBe(200);
  published = [second];
  await wait(11);
  const brief = await job({ exp: claimsWith().exp - 590 }, second);
  expect((await refund(brief, 2)).status).toBe(200);
  await wait(60);
  expect((await refund(brief, 3)).refusal).toBe("unknown_caller");
  await wait(300);
  expect((await refund(old, 4)).refusal).toBe("unknown_caller");

  issuer.respond = (_, response) => response.writeHead(500).end();
  await wait(301);
  expect((await refund(await job({}, second), 5)).refusal).toBe("unavailable");
  expect(world.upstream.received).toHaveLength(2);
});
