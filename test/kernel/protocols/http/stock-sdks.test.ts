import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { Octokit } from "@octokit/rest";
import { WebClient } from "@slack/web-api";
import OpenAI from "openai";
import { Resend } from "resend";
import Stripe from "stripe";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { startGateway } from "../../../support/gateway.ts";
import { startUpstream } from "../../../support/upstream.ts";
import { vendorReplies } from "./vendors.ts";

const SECRET = "the-real-credential";
const PRESETS = ["stripe", "github", "slack", "resend", "openai"];
const urls = {};
const api = await startUpstream(vendorReplies(urls));
const uploads = await startUpstream(vendorReplies(urls));
Object.assign(urls, { api: api.url, uploads: uploads.url });

const policy = `
gateway: acme
upstreams:
  stripe: { preset: stripe, url: "${api.url}", hosts: { files: { url: "${uploads.url}" } } }
  github: { preset: github, url: "${api.url}", hosts: { uploads: { url: "${uploads.url}" } } }
  slack: { preset: slack, url: "${api.url}/api", hosts: { files: { url: "${uploads.url}" } } }
  resend: { preset: resend, url: "${api.url}" }
  openai: { preset: openai, url: "${api.url}/v1" }
rules:
  - { id: allowed, operations: ["*"], roles: [allowed], decision: ALLOW }
  - { id: held, operations: ["*"], roles: [held], decision: REQUIRE_APPROVAL }
  - { id: blocked, operations: ["*"], roles: [blocked], decision: BLOCK, message: Not for you. }
  - { id: one-repo, operations: [github.pulls.list], roles: [web], when: target == "acme/web", decision: ALLOW }
  - { id: no-uploads, operations: [slack.files.uploadContent], roles: [no-uploads], decision: BLOCK }
`;

const vars = Object.fromEntries(PRESETS.map((name) => [`UPSTREAM_${name.toUpperCase()}`, SECRET]));
const gateway = await startGateway({ policy, vars });
const approver = await gateway.person();
const agent = await gateway.agent(["allowed"]);

beforeEach(() => [api, uploads].forEach((server) => void server.reset()));
afterAll(async () => {
  await gateway.stop();
  for (const server of [api, uploads]) server.close();
});

const proxied = (name) => `${gateway.url}/proxy/${name}`;
const silent = { debug() {}, info() {}, warn() {}, error() {} };
const logged = [];
const slackLogger = {
  ...silent,
  error: (line) => logged.push(line),
  setLevel() {},
  getLevel() {},
  setName() {},
};

const stripe = (base, key) =>
  new Stripe(key, { host: "127.0.0.1", port: new URL(base).port, protocol: "http" });
const octokit = (baseUrl, auth) => new Octokit({ baseUrl, auth, log: silent });
const slack = (base, key) => new WebClient(key, { slackApiUrl: `${base}/`, logger: slackLogger });
const openai = (baseURL, apiKey) => new OpenAI({ baseURL, apiKey });
const repo = { owner: "acme", repo: "web" };

/** `failure` checks that an error is the SDK's own, and gives the words that its user sees. */
const SDKS = {
  stripe: {
    call: (base, key) =>
      stripe(base, key).refunds.create({ charge: "ch_1", amount: 500, metadata: { a: "b c" } }),
    failure: (error) => error instanceof Stripe.errors.StripeError && error.message,
  },
  github: {
    call: async (base, key) =>
      (await octokit(base, key).pulls.merge({ ...repo, pull_number: 1, sha: "a" })).data,
    failure: (error) => error.name === "HttpError" && error.message,
  },
  slack: {
    direct: "/api",
    call: (base, key) => slack(base, key).chat.postMessage({ channel: "C1", text: "héllo; a=b" }),
    failure: (error) => error.code === "slack_webapi_platform_error" && logged.at(-1),
  },
  resend: {
    async call(baseUrl, key) {
      const email = { from: "a@acme.example", to: "b@acme.example", subject: "Hi", text: "Hello" };
      const { data, error } = await new Resend(key, { baseUrl }).emails.send(email);
      return data ?? Promise.reject(error);
    },
    failure: (error) => error.statusCode >= 400 && typeof error.name === "string" && error.message,
  },
  openai: {
    direct: "/v1",
    call: (base, key) => openai(base, key).chat.completions.create({ model: "m", messages: [] }),
    failure: (error) => error instanceof OpenAI.APIError && error.message,
  },
  curl: {
    upstream: "stripe",
    async call(base, key) {
      const args = [
        "-q",
        "-s",
        "--noproxy",
        "*",
        "--fail-with-body",
        "-u",
        `${key}:`,
        "-d",
        "charge=ch_1&amount=5",
      ];
      return (await promisify(execFile)("curl", [...args, `${base}/v1/refunds`])).stdout;
    },
    failure: (error) => error.code === 22 && JSON.parse(error.stdout).message,
  },
};

describe.each(Object.entries(SDKS))("%s", (name, { call, failure, direct = "", upstream = name }) => {
  const send = ({ key }) => call(proxied(upstream), key);
  const refusedWith = (caller) => send(caller).then(() => "It resolved.", failure);
  const admissions = async () => (await gateway.takeAsked()).filter((one) => one.endsWith(" admit")).length;

  test("an allowed call gives the same result as a direct one", async () => {
    expect(await send(await gateway.agent(["allowed"], { upstream }))).toEqual(
      await call(api.url + direct, SECRET),
    );
    const [through, straight] = api.received.map(({ headers }) => headers);
    expect(through.authorization).toBe(`Bearer ${SECRET}`);
    expect(through["stripe-version"]).toBe(straight["stripe-version"]);
    expect(JSON.stringify(through)).not.toMatch(/cs_|countersign/);
  });

  test("a blocked call fails in the SDK's own way, readably, after one request", async () => {
    const caller = await gateway.agent(["blocked"], { upstream });
    await refusedWith(caller);
    await admissions();
    expect(await refusedWith(caller)).toMatch(/NOT EXECUTED: .*Not for you/);
    expect([await admissions(), api.received]).toEqual([1, []]);
  });

  test("a waiting call fails likewise, and its approved repeat runs once", async () => {
    const caller = await gateway.agent(["held"], { upstream });
    const words = await refusedWith(caller);
    expect(words).toMatch(/NOT EXECUTED: Waiting for approval/);
    await admissions();
    await refusedWith(caller);
    expect([await admissions(), api.received]).toEqual([1, []]);
    await approver.approve(/act_\w+/.exec(words)[0]);
    await send(caller);
    expect(await refusedWith(caller)).toMatch(/Waiting for approval/);
    expect(api.received).toHaveLength(1);
  });
});

test("Octokit pages through one repository without a way into the others", async () => {
  const caller = await gateway.agent(["web"]);
  const client = octokit(proxied("github"), caller.key);
  const pulls = await client.paginate(client.pulls.list, { owner: "Acme", repo: "web" });
  expect(pulls.map(({ number }) => number)).toEqual([1, 2, 3]);
  expect(api.received.map(({ headers }) => headers.authorization)).toEqual(Array(3).fill(`Bearer ${SECRET}`));
  for (const path of ["/repositories/42/pulls?page=2", "/repos/acme/other/pulls"])
    expect((await caller.send(`/proxy/github${path}`)).refusal).toBe("policy_blocked");
});

test("Octokit's encoded slashes, empty PUT and GraphQL get through", async () => {
  const client = octokit(proxied("github"), agent.key);
  await client.repos.getContent({ ...repo, path: "a/b c.txt" });
  await client.git.deleteRef({ ...repo, ref: "heads/f/x" });
  await client.repos.addCollaborator({ ...repo, username: "reviewer" });
  const query = 'query($n: String!) { repository(owner: "acme", name: $n) { id } }';
  expect(await client.graphql(query, { n: "web" })).toEqual({ echo: { query, variables: { n: "web" } } });
  expect(api.received.map(({ url }) => url.replace("/repos/acme/web", ""))).toEqual([
    "/contents/a%2Fb%20c.txt",
    "/git/refs/heads%2Ff%2Fx",
    "/collaborators/reviewer",
    "/graphql",
  ]);
});

test("a release's upload URL leads through the gateway to the upload host", async () => {
  const client = octokit(proxied("github"), agent.key);
  const { upload_url: url } = (await client.repos.createRelease({ ...repo, tag_name: "v1" })).data;
  expect(url).toBe(`${proxied("github")}/repos/acme/web/releases/7/assets{?name,label}`);
  const data = Buffer.from([0xff, 0x00, 0xfe]);
  const asset = { url, name: "a.bin", data, headers: { "content-type": "application/zip" } };
  // Checked before it is sent, since this method has GitHub's own host built in.
  expect(client.repos.uploadReleaseAsset.endpoint(asset).url.startsWith(gateway.url)).toBe(true);
  await client.repos.uploadReleaseAsset(asset);
  expect(uploads.received).toMatchObject([
    {
      url: "/repos/acme/web/releases/7/assets?name=a.bin",
      body: data,
      headers: { authorization: `Bearer ${SECRET}` },
    },
  ]);
});

describe("Slack", () => {
  const file = { channel_id: "C1", filename: "a.bin", file: Buffer.from([0xff, 0x00, 0xfe]) };
  const everything = () => JSON.stringify([api, uploads].flatMap(({ received }) => received));

  test("a file goes through the gateway, and the upload host sees no key at all", async () => {
    await slack(proxied("slack"), agent.key).filesUploadV2({ ...file, token: agent.key });
    expect(
      uploads.received.map(({ url, headers, body }) => [
        url,
        headers.authorization,
        body.includes(file.file),
      ]),
    ).toEqual([["/upload/v1/abc", undefined, true]]);
    expect(api.received.at(-1).url).toBe("/api/files.completeUploadExternal");
    expect(everything()).not.toContain(agent.key);
  });

  test("an upload can be completed with its arguments in the query", async () => {
    const call = "/files.completeUploadExternal?channel_id=C1&files=%5B%7B%22id%22%3A%22F1%22%7D%5D";
    const { json, receiptId } = await agent.send(`/proxy/slack${call}`, { method: "POST" });
    expect([json.ok, api.received.map(({ url }) => url)]).toEqual([true, [`/api${call}`]]);
    expect(await agent.receipt(receiptId)).toMatchObject({
      operation_type: "send_message",
      execution_status: "succeeded",
    });
  });

  test("a refused upload fails at once, and is not completed", async () => {
    const { key } = await gateway.agent(["allowed", "no-uploads"]);
    await expect(slack(proxied("slack"), key).filesUploadV2(file)).rejects.toThrow();
    expect([uploads.received, api.received.map(({ url }) => url)]).toEqual([
      [],
      ["/api/files.getUploadURLExternal"],
    ]);
  });

  test("a token in a form or a multipart body is dropped, and the rest stays", async () => {
    const client = slack(proxied("slack"));
    await client.chat.postMessage({ token: agent.key, channel: "C1", text: "a b" });
    await client.apiCall("chat.postMessage", { token: agent.key, channel: "C1", text: file.file });
    const [form, multipart] = api.received;
    expect(form.text).toBe("channel=C1&text=a%20b");
    const parts = await new Response(multipart.body, { headers: multipart.headers }).formData();
    expect([...parts.keys()]).toEqual(["channel", "text"]);
  });

  test("a 200 that is not ok gets a failed receipt", async () => {
    const reply = await agent.send("/proxy/slack/chat.delete", { json: { channel: "C1", ts: "1" } });
    expect(reply.json).toEqual({ ok: false, error: "message_not_found" });
    expect((await agent.receipt(reply.receiptId)).execution_status).toBe("failed");
  });
});

test("a Stripe file goes to the files host, and matches its approval under a new boundary", async () => {
  const { key } = await gateway.agent(["held"], { upstream: "stripe" });
  const file = { data: Buffer.from([0xff, 0x00, 0xfe]), name: "a.bin", type: "application/octet-stream" };
  const upload = () => stripe(gateway.url, key).files.create({ purpose: "dispute_evidence", file });
  await approver.approve((await upload().catch((error) => error)).raw.action_id);
  await upload();
  expect(uploads.received.map(({ url, body }) => [url, body.includes(file.data)])).toEqual([
    ["/v1/files", true],
  ]);
});

test("OpenAI's events stream through", async () => {
  const client = openai(proxied("openai"), agent.key);
  const chunks = await Array.fromAsync(
    await client.chat.completions.create({ model: "m", messages: [], stream: true }),
  );
  expect(chunks.map(({ choices }) => choices[0].delta.content)).toEqual(["Hel", "lo"]);
});

test("a wrong key is refused in each dialect by a gateway that has just started", async () => {
  await gateway.restart();
  for (const [name, { call, failure, upstream = name }] of Object.entries(SDKS))
    expect(await call(proxied(upstream), "cs_wrong").catch(failure), name).toMatch(/The key is not known/);
});
