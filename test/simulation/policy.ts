import { createSigner, generateSigningKey } from "../../src/kernel/model/token/signing.ts";

export const AGENTS = ["a0", "a1", "a2"];
/** How many refunds `a2` may send to `pay`. */
export const CALLS_BUDGET = 4;
/** What all agents together may pay out. */
export const SHARED_BUDGET = 3;
export const MONITOR_EVERY = 3000;
/** An amount for which people must approve. */
export const LARGE = 500;
export const issuer = createSigner(generateSigningKey());

const AT_BOTH = `
      refund: { match: POST /refund, amount: body.amount, target: body.charge }
      payout: { match: POST /payout, amount: body.amount }`;

export const policy = (more = "") => `
gateway: acme
upstreams:
  pay:
    url: https://pay.example
    timeout: 8s
    operations:${AT_BOTH}
      reviewed: { match: POST /reviewed }
      watched: { match: POST /watched }
      charge: { match: "GET /charges/{id}", type: read }
      credit: { match: POST /credit, amount: body.amount, facts: { charge: { call: pay.charge, path: { id: body.charge } } } }
      ticket: { match: POST /ticket, remember: { untrusted: '["ticket"]' } }
      mail: { match: POST /mail }
  dedupes:
    url: https://dedupes.example
    timeout: 8s
    idempotent: true
    operations:${AT_BOTH}
  tools:
    protocol: mcp
    url: https://tools.example/mcp
    timeout: 8s
    operations: { plain: { amount: body.amount }, asking: { amount: body.amount }, slow: { amount: body.amount } }
issuers: [{ iss: outside, operations: [pay.refund], jwks: { keys: [${JSON.stringify(issuer.publicJwk)}] } }]
sessions: { agents: [${AGENTS}] }
sign_in: { agents: { for_roles: [engineer] } }
budgets:
  - { id: calls, operations: [pay.refund], agents: [a2], calls: ${CALLS_BUDGET}, per: 1h }
  - { id: company, operations: ["*.payout"], amount: ${SHARED_BUDGET}, per: 1h, shared: true }
rules:
  - { id: small, operations: ["*"], decision: ALLOW }
  - { id: large, operations: ["*"], when: amount > 100, decision: REQUIRE_APPROVAL, max_executions: 2, standing: { calls: 5, for: 1h } }
  - { id: reviewed, operations: [pay.reviewed], decision: REQUIRE_APPROVAL, reviewers: { count: 1 } }
  - { id: watched, operations: [pay.watched], decision: ALLOW, monitor: { every: ${MONITOR_EVERY}ms } }
  - { id: own, operations: [pay.credit], when: facts.charge.customer != session.customer, decision: BLOCK }
  - { id: tainted, operations: [pay.mail], when: size(memory.untrusted) > 0, decision: BLOCK }
  ${more}`;
