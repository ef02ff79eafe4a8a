// A small S3 and DynamoDB. It checks signatures from the bytes on the wire, and shares no code with the gateway.
import { createHash, createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import { startUpstream } from "../../support/upstream.ts";

export const AWS_KEYS = { UPSTREAM_AWS_ID: "AKIDEXAMPLE", UPSTREAM_AWS_SECRET: "the/real+aws/secret" };
export const REGION = "eu-west-1";

export const awsPolicy = (url) =>
  readFileSync(join(import.meta.dirname, "../../../examples/policies/aws.yaml"), "utf8").replace(
    /https:\/\/\S+\.amazonaws\.com/g,
    url,
  );

const sha256 = (data) => createHash("sha256").update(data).digest("hex");
const checksumOf = (bytes) =>
  Buffer.from(crc32(bytes).toString(16).padStart(8, "0"), "hex").toString("base64");
const escaped = (text) =>
  [...Buffer.from(text)]
    .map((byte) =>
      /[\w.~-]/.test(String.fromCharCode(byte))
        ? String.fromCharCode(byte)
        : `%${Buffer.of(byte).toString("hex").toUpperCase()}`,
    )
    .join("");

function canonicalRequest({ method, url, headers, body }, service, names) {
  const [path, query] = url.split("?");
  const pairs = (query ? query.split("&") : [])
    .map((pair) => [...pair.split("="), ""].slice(0, 2).map((text) => escaped(decodeURIComponent(text))))
    .sort(([a, x], [b, y]) => (a === b ? (x < y ? -1 : 1) : a < b ? -1 : 1));
  return [
    method,
    escaped(service === "s3" ? decodeURIComponent(path) : path).replaceAll("%2F", "/"),
    pairs.map((pair) => pair.join("=")).join("&"),
    ...names.map((name) => `${name}:${headers[name]?.replace(/ +/g, " ")}`),
    "",
    names.join(";"),
    sha256(body),
  ].join("\n");
}

/** The code with which AWS would turn the request away, if any. */
function faultOf(received, service) {
  const { method, headers, body } = received;
  const [, credential, signed, signature] =
    /^AWS4-HMAC-SHA256 Credential=(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)$/.exec(
      headers.authorization,
    ) ?? [];
  const time = headers["x-amz-date"] ?? "";
  const scope = `${time.slice(0, 8)}/${REGION}/${service}/aws4_request`;
  if (credential !== `${AWS_KEYS.UPSTREAM_AWS_ID}/${scope}`) return "InvalidAccessKeyId";
  const signedAt = Date.parse(time.replace(/(....)(..)(..T..)(..)/, "$1-$2-$3:$4:"));
  if (!(Math.abs(Date.now() - signedAt) < 900_000)) return "RequestTimeTooSkewed";
  const names = signed.split(";");
  if (Object.keys(headers).some((name) => /^(host$|x-amz-)/.test(name) && !names.includes(name)))
    return "AccessDenied";
  let key = `AWS4${AWS_KEYS.UPSTREAM_AWS_SECRET}`;
  const toSign = ["AWS4-HMAC-SHA256", time, scope, sha256(canonicalRequest(received, service, names))].join(
    "\n",
  );
  for (const step of [...scope.split("/"), toSign]) key = createHmac("sha256", key).update(step).digest();
  if (key.toString("hex") !== signature) return "SignatureDoesNotMatch";
  if (service !== "s3") return null;
  if (headers["x-amz-content-sha256"] !== sha256(body)) return "XAmzContentSHA256Mismatch";
  if (headers["transfer-encoding"] || (method === "PUT" && !headers["content-length"]))
    return "MissingContentLength";
  const wantsChecksum = headers["x-amz-sdk-checksum-algorithm"] === "CRC32";
  return wantsChecksum && headers["x-amz-checksum-crc32"] !== checksumOf(body) ? "BadDigest" : null;
}

function s3({ objects, parts }, { method, url, body }, response) {
  const { pathname, searchParams: query } = new URL(url, "http://s3.example");
  const name = decodeURIComponent(pathname.slice(1));
  const xml = (text) => response.setHeader("content-type", "application/xml").end(text);
  if (query.has("list-type")) {
    const keys = [...objects.keys()].map((one) => one.replace(/^[^/]*\//, ""));
    const listed = keys.filter((key) => key.startsWith(query.get("prefix") ?? ""));
    return xml(
      `<ListBucketResult>${listed.map((key) => `<Contents><Key>${key}</Key></Contents>`).join("")}</ListBucketResult>`,
    );
  }
  if (query.has("uploads"))
    return xml("<InitiateMultipartUploadResult><UploadId>u+1/=</UploadId></InitiateMultipartUploadResult>");
  if (method === "POST") {
    // S3 reports this failure after it has sent its 200.
    if (parts.length === 0) return xml('<?xml version="1.0"?>\n \n<Error><Code>InvalidPart</Code></Error>');
    objects.set(name, Buffer.concat(parts.splice(0)));
    return xml('<CompleteMultipartUploadResult><ETag>"whole"</ETag></CompleteMultipartUploadResult>');
  }
  if (method === "PUT") {
    if (query.has("partNumber")) parts[query.get("partNumber") - 1] = body;
    else objects.set(name, body);
    return response.setHeader("etag", `"${sha256(body).slice(0, 32)}"`).end();
  }
  if (method === "DELETE") return response.writeHead(objects.delete(name) ? 204 : 404).end();
  const object = objects.get(name);
  if (!object) return response.writeHead(404).end("<Error><Code>NoSuchKey</Code></Error>");
  response
    .writeHead(200, { "content-length": object.length, "x-amz-checksum-crc32": checksumOf(object) })
    .end(object);
}

function dynamodb({ items }, { headers, text }, response) {
  const { Item, Key } = JSON.parse(text);
  const action = headers["x-amz-target"].split(".")[1];
  if (action === "PutItem") items.set(Item.id.S, Item);
  if (action === "DeleteItem") items.delete(Key.id.S);
  const reply = JSON.stringify(action === "GetItem" ? { Item: items.get(Key.id.S) } : {});
  response
    .writeHead(200, { "content-type": "application/x-amz-json-1.0", "x-amz-crc32": crc32(reply) })
    .end(reply);
}

export async function startAws() {
  const aws = await startUpstream((received, response) => {
    const service = received.headers["x-amz-target"] ? "dynamodb" : "s3";
    const fault = faultOf(received, service);
    response.setHeader(service === "s3" ? "x-amz-request-id" : "x-amzn-requestid", "REQUEST1");
    if (!fault) return { s3, dynamodb }[service](aws, received, response);
    response
      .writeHead(403)
      .end(service === "s3" ? `<Error><Code>${fault}</Code></Error>` : `{"__type":"${fault}"}`);
  });
  return Object.assign(aws, { objects: new Map(), parts: [], items: new Map() });
}
