import { randomUUID } from "node:crypto";
import { createSigner, generateSigningKey } from "../../../src/kernel/model/token/signing.ts";
import { signJwt, TOKEN_TYPE } from "../../../src/kernel/model/token/token.ts";
import { contractDigest } from "../../../test/support/issuer.ts";
import { paymentsPolicy, refundRequest } from "../../../test/support/payments-policy.ts";
import { httpRequest } from "./load.ts";

const ISSUER = "https://approvals.example";
export const issuer = createSigner(generateSigningKey());

export function benchPolicy(upstreamUrl, rules = "") {
  const entry = { iss: ISSUER, operations: ["pay.*"], jwks: { keys: [issuer.publicJwk] } };
  return paymentsPolicy(upstreamUrl, { rules, more: `issuers: [${JSON.stringify(entry)}]` });
}

function sent({ key }, { path, headers, body }, more) {
  return httpRequest(`/proxy/pay${path}`, { authorization: `Bearer ${key}`, ...headers, ...more }, body);
}

/** A small refund, which the policy allows by itself. */
export const allowedCall = (agent) => sent(agent, refundRequest(1200));

/** Large refunds, each with a fresh token of an outside issuer. They are signed before the clock starts. */
export function tokenCalls(agent, count) {
  const request = refundRequest(9000);
  const iat = Math.floor(Date.now() / 1000);
  const claims = {
    iss: ISSUER,
    aud: "acme",
    sub: agent.id,
    iat,
    exp: iat + 3600,
    request_digest: contractDigest(request),
  };
  return Array.from({ length: count }, () =>
    sent(agent, request, {
      "countersign-token": signJwt(issuer, TOKEN_TYPE, { ...claims, jti: randomUUID() }),
    }),
  );
}
