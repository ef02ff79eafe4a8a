// node redis-gate.ts DIR UPSTREAM ISSUER_JWK: the gate that a team would build on Node, Hono, jose and Redis.
// It makes the same checks and signatures, and is as durable: the nonce and the in-flight record are on
// disk before the upstream is called, and the receipt follows without holding up the reply.
// Its rules are plain code, and its chain's head is in memory, which both favour it.
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { serve } from "@hono/node-server";
import { Hono } from "hono";
import { importJWK, jwtVerify, SignJWT } from "jose";
import { createClient } from "redis";
import { endWithThisProcess } from "../../../src/app/cli/dev/watchdog.ts";
import { writePrivateJson } from "../../../src/app/cli/files.ts";
import { hashBytes, hashJson } from "../../../src/kernel/model/hash.ts";
import { nextEntry } from "../../../src/kernel/model/ledger/entry.ts";
import { sealReceipt } from "../../../src/kernel/model/ledger/receipt.ts";
import { createSigner, generateSigningKey } from "../../../src/kernel/model/token/signing.ts";

const [dir, upstream, issuerJwk] = process.argv.slice(2);
const path = join(dir, "redis.sock");
const durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", ""];
endWithThisProcess(
  spawn("redis-server", ["--port", "0", "--unixsocket", path, "--dir", dir, ...durable], { stdio: "ignore" }),
);
const redis = await createClient({ socket: { path } })
  .on("error", () => {})
  .connect();

const ADMIT = await redis.scriptLoad(`
  if redis.call("SISMEMBER", "active", ARGV[1]) == 0 then return "inactive_caller" end
  for _, scope in ipairs({ "all", "agent:" .. ARGV[1], "upstream:pay", "operation:pay.refund" }) do
    if redis.call("SISMEMBER", "kills", scope) == 1 then return "killed" end
  end
  if not redis.call("SET", KEYS[1], 1, "NX", "EX", 90000) then return "token_spent" end
  redis.call("HSET", "in-flight", ARGV[2], ARGV[3])
  return "admitted"`);

const key = `cs_${randomUUID()}`;
const agents = new Map([[hashBytes(key), { id: "bench", roles: ["support"] }]]);
await redis.sAdd("active", "bench");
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
  redis.multi().rPush("ledger", line).hSet("by-id", draft.id, entry.index).hDel("in-flight", draft.id).exec();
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
  const outcome = await redis.evalSha(ADMIT, {
    keys: [`nonce:${iss}:${jti}`],
    arguments: [agent.id, id, JSON.stringify({ draft, action })],
  });
  console.log(
    JSON.stringify({ event: "decision", id, requester: agent.id, operation: "pay.refund", outcome }),
  );
  if (outcome !== "admitted") return refuse(outcome);

  const forwarded_hash = hashJson({ method: "POST", path: "/v1/refunds", headers, body: hashBytes(text) });
  const assertion = await new SignJWT({
    sub: agent.id,
    jti: id,
    action_hash: draft.action_hash,
    request_digest,
    forwarded_hash,
  })
    .setProtectedHeader({ alg: "Ed25519" })
    .setIssuedAt()
    .setExpirationTime("1m")
    .sign(assertionKey);
  const reply = await fetch(`${upstream}/v1/refunds`, {
    method: "POST",
    headers: { ...headers, authorization: "Bearer secret", "countersign-assertion": assertion },
    body: text,
    redirect: "manual",
  });
  const bytes = await reply.bytes();
  const execution_status = reply.ok ? "succeeded" : "failed";
  settle(
    {
      ...draft,
      execution_status,
      upstream_status: reply.status,
      response_hash: hashBytes(bytes),
      action_hash: hashJson(action),
    },
    action,
  );
  return new Response(bytes, {
    status: reply.status,
    headers: { "content-type": reply.headers.get("content-type"), "countersign-receipt": id },
  });
});

serve({ fetch: app.fetch, hostname: "127.0.0.1", port: 0 }, ({ port }) =>
  writePrivateJson(join(dir, "dev.json"), { url: `http://127.0.0.1:${port}`, key }),
);
