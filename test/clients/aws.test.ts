import { randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { DynamoDB } from "@aws-sdk/client-dynamodb";
import { S3 } from "@aws-sdk/client-s3";
import { afterAll, afterEach, beforeEach, expect, test } from "vitest";
import { startGateway } from "../support/gateway.ts";
import { AWS_KEYS, awsPolicy, REGION, startAws } from "./support/aws-server.ts";

const aws = await startAws();
const policy = awsPolicy(aws.url);
const gateway = await startGateway({ policy, vars: { ...AWS_KEYS, UPSTREAM_AWS_TOKEN: "a/session+token=" } });
const approver = await gateway.person();
const Bucket = "reports";
let [agent, s3, dynamodb] = [];

const settings = (endpoint, accessKeyId, secretAccessKey = "unused") => ({
  endpoint,
  region: REGION,
  forcePathStyle: true,
  credentials: { accessKeyId, secretAccessKey },
});
const failure = (call) =>
  call.then(
    () => expect.unreachable("The call succeeded."),
    (error) => error,
  );
const receiptOf = ({ $response }) => agent.receipt($response.headers["countersign-receipt"]);
const lastReceipt = async () =>
  (await gateway.ledger()).receipts.findLast(({ requester }) => requester === agent.id);

beforeEach(async () => {
  aws.reset();
  aws.objects.clear();
  agent = await gateway.agent();
  s3 = new S3(settings(`${gateway.url}/proxy/s3`, agent.key));
  dynamodb = new DynamoDB(settings(`${gateway.url}/proxy/dynamodb`, agent.key));
});
afterEach(() => {
  expect(aws.received.filter(({ body: _, ...sent }) => JSON.stringify(sent).includes(agent.key))).toEqual([]);
  for (const client of [s3, dynamodb]) client.destroy();
});
afterAll(async () => {
  await gateway.stop();
  aws.close();
});

test("the stand-in takes the SDK's own signature, and no other", async () => {
  const { UPSTREAM_AWS_ID: id, UPSTREAM_AWS_SECRET: secret } = AWS_KEYS;
  const put = (...keys) => new S3(settings(aws.url, ...keys)).putObject({ Bucket, Key: "a b+é", Body: "x" });
  await put(id, secret);
  expect([(await failure(put(id, "wrong"))).name, (await failure(put("other", secret))).name]).toEqual([
    "SignatureDoesNotMatch",
    "InvalidAccessKeyId",
  ]);
});

test.each(["2026/q1.csv", "a b+c=d&e.txt", "naïve/日本.txt", "100%/(it's)*!;@~", "folder/"])(
  "the object %s is put, listed and read back, with the default checksums",
  async (Key) => {
    const stored = {
      ContentType: "application/json",
      CacheControl: "max-age=60",
      Metadata: { by: "an  agent" },
    };
    await s3.putObject({ Bucket, Key, Body: "not JSON", ...stored });
    expect(aws.received[0].headers).toMatchObject({
      "x-amz-checksum-crc32": expect.any(String),
      "cache-control": "max-age=60",
      "x-amz-meta-by": "an  agent",
    });
    expect(await (await s3.getObject({ Bucket, Key })).Body.transformToString()).toBe("not JSON");
    expect((await s3.headObject({ Bucket, Key })).ContentLength).toBe(8);
    expect((await s3.listObjectsV2({ Bucket, Prefix: Key })).Contents).toEqual([{ Key }]);
  },
);

test.each([0, 5, 3 * 1024 * 1024])(
  "a stream of %i bytes, which the SDK sends in chunks, arrives whole",
  async (size) => {
    const bytes = randomBytes(size);
    const chunks = Array.from({ length: Math.ceil(size / 65_536) }, (_, at) =>
      bytes.subarray(at * 65_536, (at + 1) * 65_536),
    );
    await s3.putObject({
      Bucket,
      Key: "big",
      Body: Readable.from(chunks),
      ContentLength: size,
      ContentEncoding: "gzip",
    });
    expect(aws.objects.get("reports/big").equals(bytes)).toBe(true);
    expect(aws.received[0].headers).toMatchObject({
      "content-encoding": "gzip",
      "x-amz-checksum-crc32": expect.any(String),
    });
    await expect
      .poll(lastReceipt)
      .toMatchObject({ verification_status: "verified", upstream_request_id: "REQUEST1" });
  },
);

test("a multipart upload works, and one that S3 fails after its 200 is not recorded as a success", async () => {
  const place = { Bucket, Key: "parts" };
  const { UploadId } = await s3.createMultipartUpload(place);
  const Parts = [];
  for (const [index, Body] of ["one,", "two"].entries()) {
    const { ETag } = await s3.uploadPart({ ...place, UploadId, PartNumber: index + 1, Body });
    Parts.push({ ETag, PartNumber: index + 1 });
  }
  const complete = () => s3.completeMultipartUpload({ ...place, UploadId, MultipartUpload: { Parts } });
  await complete();
  expect(aws.objects.get("reports/parts").toString()).toBe("one,two");
  const error = await failure(complete());
  expect([error.name, (await receiptOf(error)).execution_status]).toEqual(["InvalidPart", "failed"]);
});

test("a delete waits after one request, and runs once when it is repeated after approval", async () => {
  aws.objects.set("reports/old", Buffer.from("x"));
  const remove = () => s3.deleteObject({ Bucket, Key: "old" });
  const { name, message, $metadata } = await failure(remove());
  expect([name, $metadata.attempts, aws.received]).toEqual(["approval_pending", 1, []]);
  expect(message).toMatch(/^NOT EXECUTED: Waiting for approval/);
  await approver.approve(/act_\w+/.exec(message)[0]);
  await remove();
  expect([(await failure(remove())).name, aws.received.length, aws.objects.size]).toEqual([
    "approval_pending",
    1,
    0,
  ]);
});

test("actions that share a route with an allowed one are told apart, and refused", async () => {
  const place = { Bucket, Key: "a" };
  for (const call of [
    () => s3.putObjectAcl({ ...place, ACL: "public-read" }),
    () => s3.putObject({ ...place, Body: "x", ACL: "public-read" }),
    () => s3.copyObject({ ...place, CopySource: "payroll/all.csv" }),
    () => s3.putObjectTagging({ ...place, Tagging: { TagSet: [] } }),
    () => s3.deleteObjects({ Bucket, Delete: { Objects: [{ Key: "a" }] } }),
    () => s3.deleteBucket({ Bucket }),
    () => s3.putBucketPolicy({ Bucket, Policy: "{}" }),
    () => s3.getBucketPolicy({ Bucket }),
    () => s3.getObject({ Bucket: "payroll", Key: "all.csv" }),
    () => dynamodb.deleteTable({ TableName: "orders" }),
    () => dynamodb.executeStatement({ Statement: "DELETE FROM orders" }),
    () => dynamodb.getItem({ TableName: "payroll", Key: { id: { S: "1" } } }),
  ]) {
    const { name, message, $metadata } = await failure(call());
    expect([name, message.slice(0, 13), $metadata.attempts], String(call)).toEqual([
      "policy_blocked",
      "NOT EXECUTED:",
      1,
    ]);
  }
  expect(aws.received).toEqual([]);
});

test("DynamoDB's actions, all on one route, are allowed and held by name", async () => {
  const place = { TableName: "orders", Key: { id: { S: "1" } } };
  const Item = { id: { S: "1" }, total: { N: "12" } };
  await dynamodb.putItem({ TableName: "orders", Item });
  expect((await dynamodb.getItem(place)).Item).toEqual(Item);
  const waiting = await failure(dynamodb.deleteItem(place));
  expect([waiting.name, aws.items.size]).toEqual(["approval_pending", 1]);
  await approver.approve(/act_\w+/.exec(waiting.message)[0]);
  await dynamodb.deleteItem(place);
  expect([aws.items.size, aws.received.length]).toEqual([0, 3]);
});

test("a write whose connection drops is not sent again by the SDK", async () => {
  aws.respond = (_received, response) => response.destroy();
  const { name, $metadata } = await failure(s3.putObject({ Bucket, Key: "a", Body: "x" }));
  expect([name, $metadata.attempts, aws.received.length]).toEqual(["outcome_unknown", 1, 1]);
});

test("an unknown key, and chunks that do not add up, are refused in the SDK's own terms", async () => {
  const stranger = new S3(settings(`${gateway.url}/proxy/s3`, "AKIDOTHER"));
  expect((await failure(stranger.getObject({ Bucket, Key: "a" }))).name).toBe("unknown_caller");
  const short = s3.putObject({
    Bucket,
    Key: "a",
    Body: Readable.from([Buffer.from("abc")]),
    ContentLength: 4,
  });
  expect([(await failure(short)).name, aws.received]).toEqual(["bad_request", []]);
});

test("a session token is signed, and a reply with a hidden member loses its checksum", async () => {
  await gateway.setPolicy(
    policy
      .replace("service: dynamodb", "service: dynamodb, session_token: UPSTREAM_AWS_TOKEN")
      .replace('.GetItem"', '.GetItem"\n        hide: [Item.card.S]'),
  );
  aws.items.set("2", { id: { S: "2" }, card: { S: "4242" } });
  const { json, headers } = await agent.send("/proxy/dynamodb", {
    json: { TableName: "orders", Key: { id: { S: "2" } } },
    headers: { "x-amz-target": "DynamoDB_20120810.GetItem" },
  });
  expect([json.Item.card.S, headers["x-amz-crc32"]]).toEqual(["[hidden]", undefined]);
  expect(aws.received[0].headers["x-amz-security-token"]).toBe("a/session+token=");
});
