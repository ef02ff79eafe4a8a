import { Octokit } from "@octokit/rest";
import { WebClient } from "@slack/web-api";
import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { Countersign, CountersignError } from "../../src/client/client.ts";
import { paymentsPolicy, usePayments } from "../support/payments.ts";

const world = usePayments((url) =>
  paymentsPolicy(url, {
    rules: `
  - { id: chat, operations: ["slack.*", "openai.*"], decision: REQUIRE_APPROVAL, approvers: { role: finance } }
  - { id: code, operations: ["github.*"], decision: ALLOW }`,
  }).replace(
    "upstreams:",
    `upstreams:
  slack: { preset: slack, url: "${url}", credential: { secret: UPSTREAM_PAY } }
  openai: { preset: openai, url: "${url}", credential: { secret: UPSTREAM_PAY } }
  github: { preset: github, url: "${url}", credential: { secret: UPSTREAM_PAY } }`,
  ),
);

const client = (options = {}) =>
  new Countersign({ url: world.gateway.url, key: world.agent.key, ...options });
/** Acts only once the client is waiting, as a person would. */
const later = (act) => ({ onPending: ({ id }) => void act(id) });
const approving = later((id) => world.finance.approve(id));
const BODY = '{"charge":"ch_1","amount":9000}';
const refund = (gateway, init = {}) =>
  gateway.fetch("/proxy/pay/v1/refunds", {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: BODY,
    ...init,
  });
const request = {
  upstream: "pay",
  method: "POST",
  path: "/v1/refunds",
  json: { charge: "ch_1", amount: 9000 },
};

describe("fetch", () => {
  test("waits for approval and repeats the call once, even with a streamed body", async () => {
    const reply = await refund(client(approving), { body: new Blob([BODY]).stream(), duplex: "half" });
    expect([reply.status, await reply.json()]).toEqual([200, { ok: true }]);
    expect(world.upstream.received.map(({ text }) => text)).toEqual([BODY]);
  });

  test.each([
    ["denied", "approval_denied", (id) => world.finance.deny(id, "No.")],
    ["withdrawn", "token_void", (id) => client().cancel(id)],
  ])("returns the refusal of a call that is %s, and asks nobody again", async (_, code, act) => {
    expect((await refund(client(later(act)))).headers.get("countersign-refusal")).toBe(code);
    expect((await world.agent.must("GET", "/actions")).items).toHaveLength(1);
    expect(world.upstream.received).toEqual([]);
  });

  test("returns the 428 when its time is up, and stops when it is aborted", async () => {
    expect((await refund(client({ timeout: 0 }))).status).toBe(428);
    const abort = new AbortController();
    const aborting = client({ onPending: () => void setImmediate(() => abort.abort()) });
    await expect(refund(aborting, { signal: abort.signal })).rejects.toMatchObject({ name: "AbortError" });
  });

  test("rides out a gateway that is away while it waits", async () => {
    let failures = 1;
    const flaky = (sent) =>
      sent.headers.has("prefer") && failures-- > 0
        ? Promise.reject(new TypeError("fetch failed"))
        : fetch(sent);
    expect((await refund(client({ ...approving, fetch: flaky }))).status).toBe(200);
    expect([failures < 0, world.upstream.received.length]).toEqual([true, 1]);
  });

  test("follows a redirect after an approved call as a call of its own", async () => {
    world.upstream.respond = ({ method }, response) =>
      method === "POST"
        ? response.writeHead(303, { location: "/v1/charges/ch_1" }).end()
        : response.end("the charge");
    expect(await (await refund(client(approving))).text()).toBe("the charge");
    expect(world.upstream.received.map(({ method }) => method)).toEqual(["POST", "GET"]);
  });

  test("waits in Slack's dialect too, where a refusal is a 200", async () => {
    const gateway = client(approving);
    const slack = new WebClient(world.agent.key, {
      slackApiUrl: gateway.baseUrl("slack"),
      fetch: gateway.fetch,
    });
    expect((await slack.chat.postMessage({ channel: "C1", text: "Hello" })).ok).toBe(true);
    expect(world.upstream.received).toHaveLength(1);
  });

  test("repeats an SDK's file upload", async () => {
    const gateway = client(approving);
    const openai = new OpenAI({
      apiKey: world.agent.key,
      baseURL: gateway.baseUrl("openai"),
      fetch: gateway.fetch,
    });
    const bytes = Buffer.from([0xff, 0x00, 0xfe]);
    await openai.files.create({ purpose: "batch", file: new File([bytes], "a.bin") });
    expect(world.upstream.received.map(({ body }) => body.includes(bytes))).toEqual([true]);
  });

  test("keeps the key from a host that an SDK has built in, and can route that host to the gateway", async () => {
    const origins = [];
    const onlyToGateway = (sent) => {
      origins.push(new URL(sent.url).origin);
      return origins.at(-1) === world.gateway.url
        ? fetch(sent)
        : Promise.reject(new Error("It left the gateway."));
    };
    const upload = (upstreams) => {
      const gateway = client({ upstreams, fetch: onlyToGateway });
      const log = { debug() {}, info() {}, warn() {}, error() {} };
      const options = { baseUrl: gateway.baseUrl("github"), request: { fetch: gateway.fetch }, log };
      const asset = { owner: "acme", repo: "web", release_id: 7, name: "a.txt", data: "text" };
      return new Octokit({ auth: world.agent.key, ...options }).repos.uploadReleaseAsset(asset);
    };
    await expect(upload({})).rejects.toThrow("is not the gateway");
    await upload({ "https://uploads.github.com": "github" });
    expect(origins).toEqual([world.gateway.url]);
    expect(world.upstream.received).toMatchObject([
      { url: "/repos/acme/web/releases/7/assets?name=a.txt", text: "text" },
    ]);
  });
});

test("propose, wait and execute run an action once, and a refusal is an error with a code", async () => {
  const gateway = client();
  const { id, status } = await gateway.propose(request, { reason: "Charged twice." });
  expect([status, (await gateway.wait(id, { timeout: 0 })).status]).toEqual(["pending", "pending"]);
  await expect(gateway.execute(id)).rejects.toMatchObject({
    code: "approval_pending",
    status: 428,
    actionId: id,
  });

  const [decided] = await Promise.all([gateway.wait(id), world.finance.approve(id)]);
  expect(decided).toMatchObject({ status: "approved", reason: "Charged twice." });
  const reply = await gateway.execute(id);
  expect((await gateway.receipt(reply.headers.get("countersign-receipt"))).execution_status).toBe(
    "succeeded",
  );
  await expect(gateway.execute(id)).rejects.toThrow(/^ALREADY EXECUTED/);
  expect(world.upstream.received.map(({ text }) => text)).toEqual([BODY]);
  await expect(client({ key: "cs_wrong" }).wait(id)).rejects.toBeInstanceOf(CountersignError);
});

test("a proposal keeps binary bytes and a query, and an upstream's own error is a reply", async () => {
  const body = Uint8Array.of(0xff, 0x00, 0xfe);
  const { id } = await client().propose({
    upstream: "pay",
    method: "PUT",
    path: "/files/a",
    query: { a: "b c" },
    body,
  });
  world.upstream.respond = (_, response) => response.writeHead(409).end();
  expect((await client().execute(id)).status).toBe(409);
  expect(world.upstream.received).toMatchObject([{ url: "/files/a?a=b+c", body: Buffer.from(body) }]);
});
