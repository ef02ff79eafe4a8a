export const factsPolicy = (url, { rules = "", more = "" } = {}) => `
gateway: acme
upstreams:
  pay:
    url: ${url}/pay
    credential: { type: bearer, secret: UPSTREAM_PAY }
    headers: { bind: [stripe-account], pass: [range] }
    operations:
      charge: { match: "GET /charges/{id}", type: read, hide: [card.number, "refunds[].secret"] }
      customer: { match: "GET /customers/{id}", type: read }
      limits: { match: GET /limits, type: read }
      refund:
        match: POST /refunds
        facts:
          charge: { call: pay.charge, path: { id: body.charge } }
          customer: { call: pay.customer, path: { id: facts.charge.customer } }
          limits: { call: pay.limits }
        amount: "has(body.amount) ? body.amount : facts.charge.amount"
        currency: facts.charge.currency
        summary: '"Refund to " + facts.charge.customer'
      payout: { match: POST /payouts, amount: body.amount, currency: body.currency }
  crm:
    url: ${url}/crm
    operations:
      contact: { match: "GET /contacts/{id}", type: read, remember: { emails: "[reply.email]" } }
      ticket: { match: "GET /tickets/{id}", type: read, remember: { untrusted: '["ticket"]' } }
      mail: { match: POST /mail }
sessions: { roles: [support] }
conditions:
  foreign: has(session.customer) && facts.charge.customer != session.customer
rules:
  - { id: all, operations: ["*"], roles: [support], decision: ALLOW }
  - { id: own, operations: [pay.refund], when: conditions.foreign, decision: BLOCK }
  - { id: large, operations: [pay.refund], roles: [support], when: amount > 5000, decision: REQUIRE_APPROVAL, approvers: { role: finance } }
  - { id: vetted, operations: [pay.refund], when: "has(body.vet) && (facts.customer.fraud || facts.limits.frozen)", decision: BLOCK }
  - id: stranger
    operations: [crm.mail]
    when: "size(memory.untrusted) > 0 && !(body.to in memory.emails)"
    decision: REQUIRE_APPROVAL
    approvers: { role: finance }
${rules}
${more}`;

/** Answers GETs from `data` by path, with a 404 for the rest. A function there answers by itself. */
export function serveData(upstream, data) {
  upstream.respond = ({ method, url }, response) => {
    const known = method === "GET" ? data[url] : (data[url] ?? { ok: true });
    if (typeof known === "function") return known(response);
    response
      .writeHead(known ? 200 : 404, { "content-type": "application/json", etag: '"1"' })
      .end(JSON.stringify(known ?? {}));
  };
  return data;
}

export const requestsTo = (upstream) => upstream.received.map(({ method, url }) => `${method} ${url}`);
