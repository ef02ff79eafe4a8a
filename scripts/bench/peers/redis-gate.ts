// node redis-gate.ts DIR UPSTREAM ISSUER_JWK [lean]: the gate that a team would build on Node, Hono, jose and Redis.
// It makes the same checks and signatures, and is as durable: the nonce and the in-flight record are on
// disk before the upstream is called, and the receipt follows without holding up the reply.
// Its rules are plain code, and its chain's head is in memory, which both favour it.
// The lean one forwards with `node:http` in place of `fetch`, and has no assertion and no log line.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { Redis } from "ioredis";
import { importJWK, jwtVerify, SignJWT } from "jose";
import { endWithThisProcess } from "../../../src/app/cli/dev/watchdog.ts";
import { writePrivateJson } from "../../../src/app/cli/files.ts";
import { hashBytes, hashJson } from "../../../src/kernel/model/hash.ts";
import { nextEntry } from "../../../src/kernel/model/ledger/entry.ts";
import { sealReceipt } from "../../../src/kernel/model/ledger/receipt.ts";
import { createSigner, generateSigningKey } from "../../../src/kernel/model/token/signing.ts";

const [dir, upstream, issuerJwk, lean] = process.argv.slice(2);
const path = join(dir, "redis.sock");
const durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""];
endWithThisProcess(
  spawn("redis-server", ["--port", "0", "--unixsocket", path, "--dir", dir, ...durable], { stdio: "ignore" }),
);
const redis = new Redis({ path, maxRetriesPerRequest: null }).on("error", () => {});

const ADMIT = await redis.script(
  "LOAD",
  `
  if redis.call("SISMEMBER", "active", ARGV[1]) == 0 then return "inactive_caller" end
  for _, scope in ipairs({ "all", "agent:" .. ARGV[1], "upstream:pay", "operation:pay.refund" }) do
    if redis.call("SISMEMBER", "kills", scope) == 1 then return "killed" end
  end
  if not redis.call("SET", KEYS[1], 1, "NX", "EX", 90000) then return "token_spent" end
  redis.call("HSET", "in-flight", ARGV[2], ARGV[3])
  return "admitted"`,
);

const key = `cs_${randomUUID()}`;
const agents = new Map([[hashBytes(key), { id: "bench", roles: ["support"] }]]);
await redis.sadd("active", "bench");
const issuerKey = await importJWK(JSON.parse(issuerJwk), "Ed25519");
const signingKey = generateSigningKey();
const signer = createSigner(signingKey);
const assertionKey = await importJWK(signingKey, "Ed25519");
const iso = (milliseconds) => new Date(milliseconds).toISOString();
let head = { ledger: "bench", size: 0, head: null };

function settle(draft, action) {
  const { receipt, text } = sealReceipt(draft, { signer, recordedAt: iso(Date.now()), matched: true });
  const entry = nextEntry(head, receipt.receipt_hash, signer);
  head = { ...head, size: head.size + 1, head: entry.current_hash };
  const line = `{"entry":${JSON.stringify(entry)},"receipt":${text},"action":${JSON.stringify(action)}}`;
  redis.multi().rpush("ledger", line).hset("by-id", draft.id, entry.index).hdel("in-flight", draft.id).exec();
}

function assertionFor({ id, requester, action_hash, request_digest }, headers, text) {
  const forwarded_hash = hashJson({ method: "POST", path: "/v1/refunds", headers, body: hashBytes(text) });
  return new SignJWT({ sub: requester, jti: id, action_hash, request_digest, forwarded_hash })
    .setProtectedHeader({ alg: "Ed25519" })
    .setIssuedAt()
    .setExpirationTime("1m")
    .sign(assertionKey);
}

async function forward(headers, body) {
  const reply = await fetch(`${upstream}/v1/refunds`, { method: "POST", headers, body, redirect: "manual" });
  return { status: reply.status, type: reply.headers.get("content-type"), bytes: await reply.bytes() };
}

const connections = new Agent({ keepAlive: true });
function forwardLeanly(headers, body) {
  return new Promise((resolve, reject) => {
    request(`${upstream}/v1/refunds`, { method: "POST", headers, agent: connections }, (reply) => {
      const chunks = [];
      reply.on("data", (chunk) => chunks.push(chunk)).on("error", reject);
      reply.on("end", () =>
        resolve({
          status: reply.statusCode,
          type: reply.headers["content-type"],
          bytes: Buffer.concat(chunks),
        }),
      );
    })
      .on("error", reject)
      .end(body);
  });
}

const app = new Hono().post("/proxy/pay/v1/refunds", async (context) => {
  const { req } = context;
  const refuse = (code) => context.json({ error: { code } }, 403);
  const requested_at = iso(Date.now());
  const agent = agents.get(hashBytes(req.header("authorization").slice("Bearer ".length)));
  if (!agent) return refuse("unknown_caller");
  const text = await req.text();
  const body = JSON.parse(text);
  const isWellFormed = typeof body.charge === "string" && Number.isInteger(body.amount) && body.amount >= 0;
  if (!isWellFormed || !agent.roles.includes("support") || agent.roles.includes("intern"))
    return refuse("policy_blocked");

  const headers = { "content-type": req.header("content-type") };
  const request_digest = hashJson({
    upstream: "pay",
    method: "POST",
    path: "/v1/refunds",
    query: "",
    headers,
    body: hashBytes(text),
  });
  const expected = {
    typ: "countersign+jwt",
    issuer: "https://approvals.example",
    audience: "acme",
    subject: agent.id,
    maxTokenAge: "24h",
  };
  const { payload } = await jwtVerify(req.header("countersign-token"), issuerKey, {
    ...expected,
    algorithms: ["Ed25519"],
  });
  if (payload.request_digest !== request_digest) return refuse("digest_mismatch");

  const window = { not_before: iso(payload.iat * 1000), expires_at: iso(payload.exp * 1000) };
  const action = {
    operation: "pay.refund",
    target: body.charge,
    parameters: { body },
    execution_count: 1,
    ...window,
    request_digest,
  };
  const [id, { iss, jti }] = [randomUUID(), payload];
  const draft = {
    id,
    intent_id: id,
    requester: agent.id,
    operation: "pay.refund",
    requested_at,
    request_digest,
    iss,
    jti,
    action_hash: hashJson(action),
  };
  const inFlight = JSON.stringify({ draft, action });
  const outcome = await redis.evalsha(ADMIT, 1, `nonce:${iss}:${jti}`, agent.id, id, inFlight);
  if (!lean)
    console.log(
      JSON.stringify({ event: "decision", id, requester: agent.id, operation: "pay.refund", outcome }),
    );
  if (outcome !== "admitted") return refuse(outcome);

  const sent = { ...headers, authorization: "Bearer secret" };
  const { status, type, bytes } = lean
    ? await forwardLeanly(sent, text)
    : await forward({ ...sent, "countersign-assertion": await assertionFor(draft, headers, text) }, text);
  const execution_status = status < 300 ? "succeeded" : "failed";
  settle(
    {
      ...draft,
      execution_status,
      upstream_status: status,
      response_hash: hashBytes(bytes),
      action_hash: hashJson(action),
    },
    action,
  );
  return new Response(bytes, {
    status,
    headers: { "content-type": type, "countersign-receipt": id },
  });
});

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) =>
  writePrivateJson(join(dir, "dev.json"), { url: `http://127.0.0.1:${port}`, key }),
);
