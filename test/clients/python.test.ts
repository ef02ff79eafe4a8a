import { spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { SHOP_SECRET, serveShop, shopPolicy } from "../kernel/protocols/mcp/support/shop.ts";
import { startGateway } from "../support/gateway.ts";
import { findPython, INSTALL_TIMEOUT } from "../support/programs.ts";
import { startUpstream } from "../support/upstream.ts";
import { AWS_KEYS, awsPolicy, startAws } from "./support/aws-server.ts";

const [aws, shop] = [await startAws(), await serveShop()];
const stripe = await startUpstream((_received, response) => response.end('{"id":"re_1","object":"refund"}'));
const slack = await startUpstream((_received, response) =>
  response
    .setHeader("content-type", "application/json")
    .end(JSON.stringify({ ok: true, file_id: "F1", upload_url: `${slack.url}/upload/v1/abc`, files: [{}] })),
);
const [forAws, forShop] = [parse(awsPolicy(aws.url)), parse(shopPolicy(shop.url))];
const policy = stringify({
  gateway: "acme",
  upstreams: {
    ...forAws.upstreams,
    shop: forShop.upstreams.shop,
    stripe: { preset: "stripe", url: stripe.url },
    slack: {
      preset: "slack",
      url: `${slack.url}/api`,
      // slack_sdk sends a file's content with no key, so its URL must not lead to the gateway.
      operations: { "files.startUpload": { match: "* /files.getUploadURLExternal", encoding: "form" } },
    },
    sts: { ...forAws.upstreams.dynamodb, operations: {} },
  },
  rules: [
    ...forAws.rules,
    { id: "uploads", operations: ["slack.files.*"], types: ["write"], decision: "ALLOW" },
    { id: "one-channel", operations: ["slack.files.*"], when: 'target == "C1"', decision: "ALLOW" },
    { id: "money", operations: ["*"], types: ["transfer_funds"], decision: "ALLOW" },
    { id: "large", operations: ["*"], when: "amount > 5000", decision: "REQUIRE_APPROVAL" },
    { id: "huge", operations: ["*"], when: "amount > 100000", decision: "BLOCK" },
  ],
});
const vars = {
  ...AWS_KEYS,
  UPSTREAM_SHOP: SHOP_SECRET,
  UPSTREAM_STRIPE: "sk_test_the_real_one",
  UPSTREAM_SLACK: "xoxb-the-real-one",
};
// Over HTTPS, since only there does boto3 send its uploads in chunks.
const gateway = await startGateway({ policy, vars, https: true });
const approver = await gateway.person();
let [python, replies, agent] = [];

beforeAll(async () => {
  const { url, certificate } = gateway.https;
  const env = { GATEWAY: url, HOME: gateway.dir, SSL_CERT_FILE: certificate, AWS_CA_BUNDLE: certificate };
  const script = join(import.meta.dirname, "python", "calls.py");
  python = spawn(await findPython(), [script], { env, stdio: ["pipe", "pipe", "inherit"] });
  replies = createInterface(python.stdout)[Symbol.asyncIterator]();
}, INSTALL_TIMEOUT);
beforeEach(async () => {
  agent = await gateway.agent();
  for (const server of [aws, stripe, slack]) server.reset();
  shop.ran.length = 0;
});
afterEach(() => {
  const received = [aws, stripe, shop, slack].flatMap((server) => server.received);
  expect(received.filter(({ body: _, ...sent }) => JSON.stringify(sent).includes(agent.key))).toEqual([]);
});
afterAll(async () => {
  python?.kill();
  await gateway.stop();
  for (const server of [aws, stripe, shop, slack]) server.close();
});

async function call(name, ...given) {
  python.stdin.write(`${JSON.stringify([name, agent.key, ...given])}\n`);
  const { value, done } = await replies.next();
  if (done) throw new Error("Python has ended.");
  return JSON.parse(value);
}

const item = (TableName) => ({ TableName, Key: { id: { S: "1" } } });
const credits = (path, tool) => ({
  allowed: ["tool", path, tool, { customer: "c_1", cents: 500 }],
  held: ["tool", path, tool, { customer: "c_1", cents: 9000 }],
  refused: ["tool", path, tool, { customer: "c_1", cents: 200000 }],
  ran: () => shop.ran,
  expected: ["credit 500", "credit 9000"],
});
const PACKAGES = {
  stripe: {
    allowed: ["refund", 500],
    held: ["refund", 9000],
    refused: ["refund", 200000],
    ran: () => stripe.received.map(({ text, headers }) => `${headers.authorization} ${text}`),
    expected: [500, 9000].map((amount) => `Bearer sk_test_the_real_one charge=ch_1&amount=${amount}`),
  },
  "boto3, S3": {
    allowed: ["aws", "s3", "put_object", { Bucket: "reports", Key: "a b.txt", Body: "text" }],
    held: ["aws", "s3", "delete_object", { Bucket: "reports", Key: "a b.txt" }],
    refused: ["aws", "s3", "put_object", { Bucket: "payroll", Key: "a", Body: "text" }],
    ran: () => aws.received.map(({ method, url, text }) => `${method} ${url} ${text}`),
    expected: ["PUT /reports/a%20b.txt text", "DELETE /reports/a%20b.txt "],
  },
  "boto3, DynamoDB": {
    allowed: ["aws", "dynamodb", "get_item", item("orders")],
    held: ["aws", "dynamodb", "delete_item", item("orders")],
    refused: ["aws", "dynamodb", "get_item", item("payroll")],
    ran: () => aws.received.map(({ headers }) => headers["x-amz-target"]),
    expected: ["DynamoDB_20120810.GetItem", "DynamoDB_20120810.DeleteItem"],
  },
  "mcp, one server": credits("/proxy/shop", "issue_credit"),
  "mcp, all tools": credits("/gate/mcp", "shop__issue_credit"),
};

test.each(Object.keys(PACKAGES))("%s: a call is allowed, held, approved and refused", async (name) => {
  const { allowed, held, refused, ran, expected } = PACKAGES[name];
  const coded = (code) => (name.startsWith("mcp") ? {} : { code });
  expect(await call(...allowed)).toHaveProperty("result");
  const waiting = await call(...held);
  expect(waiting).toEqual({
    ...coded("approval_pending"),
    message: expect.stringMatching(/^NOT EXECUTED: Waiting/),
  });
  expect(ran()).toEqual(expected.slice(0, 1));
  await approver.approve(/act_\w+/.exec(waiting.message)[0]);
  expect(await call(...held)).toHaveProperty("result");
  expect(await call(...refused)).toEqual({
    ...coded("policy_blocked"),
    message: expect.stringMatching(/^NOT EXECUTED/),
  });
  expect(ran()).toEqual(expected);
});

test("boto3 uploads a large file in parts, and reads an object back under its checksum", async () => {
  const [place, size] = [{ Bucket: "reports", Key: "large" }, 9 * 1024 * 1024];
  expect(await call("aws", "s3", "upload_fileobj", { ...place, size })).toEqual({ result: null });
  expect(aws.objects.get("reports/large").equals(Buffer.alloc(size, "x"))).toBe(true);
  expect(aws.received.map(({ method }) => method)).toEqual(["POST", "PUT", "PUT", "POST"]);
  aws.objects.set("reports/large", Buffer.from("small"));
  expect(await call("aws", "s3", "get_object", place)).toEqual({ result: "small" });
});

test("boto3 reads a refusal from a service that takes forms", async () => {
  expect([await call("aws", "sts", "get_caller_identity", {}), aws.received]).toEqual([
    { code: "policy_blocked", message: expect.stringMatching(/^NOT EXECUTED/) },
    [],
  ]);
});

test("slack_sdk shares a file, in the one channel that a rule allows", async () => {
  const shares = () => slack.received.filter(({ url }) => url.includes("completeUploadExternal"));
  expect(await call("share", "C1", "The content")).toEqual({ result: true });
  expect(slack.received[1]).toMatchObject({ url: "/upload/v1/abc", text: "The content" });
  expect(await call("share", "C2", "The content")).toMatchObject({ code: "policy_blocked" });
  expect(shares().map(({ url, text }) => url + text)).toEqual([expect.stringContaining("channel_id=C1")]);
});
