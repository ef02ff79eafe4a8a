export const PAY_SECRET = "sk_upstream_0123456789abcdef";

/** `rules` is more entries of the rules list, and `more` is more top-level keys. */
export const paymentsPolicy = (url, { rules = "", more = "" } = {}) => `
gateway: acme
upstreams:
  pay:
    url: ${url}
    credential: { type: bearer, secret: UPSTREAM_PAY }
    sensitivity: 10
    operations:
      refund:
        match: POST /v1/refunds
        type: transfer_funds
        target: body.charge
        amount: body.amount
        fields: { charge: string, amount: integer }
        required: [charge]
        summary: '"Refund on " + body.charge'
      charge: { match: "GET /v1/charges/{id}", type: read, target: path.id }
      close: { match: "DELETE /v1/accounts/{id}", type: delete, target: path.id }
      files: { match: "* /files/{rest*}", type: write }
rules:
  - { id: reads, operations: [pay.charge], decision: ALLOW }
  - { id: files, operations: [pay.files], decision: ALLOW }
  - { id: refunds, operations: [pay.refund], roles: [support], decision: ALLOW }
  - id: large-refunds
    operations: [pay.refund]
    roles: [support]
    when: amount > 5000
    decision: REQUIRE_APPROVAL
    approvers: { role: finance }
    max_executions: 3
  - { id: no-interns, operations: ["pay.*"], when: '"intern" in agent.roles', decision: BLOCK }
${rules}
${more}
`;

export const refund = (agent, amount, { charge = "ch_1", ...options } = {}) =>
  agent.send("/proxy/pay/v1/refunds", { json: { charge, amount }, ...options });

export const refundRequest = (amount, charge = "ch_1") => ({
  upstream: "pay",
  method: "POST",
  path: "/v1/refunds",
  headers: { "content-type": "application/json" },
  body: JSON.stringify({ charge, amount }),
});
