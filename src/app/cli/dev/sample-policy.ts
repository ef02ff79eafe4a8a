export function samplePolicy(gateway: string, upstreamUrl: string): string {
  return `gateway: ${gateway}

upstreams:
  pay:
    url: ${upstreamUrl}
    credential: { type: bearer, secret: UPSTREAM_PAY }
    sensitivity: 10
    operations:
      refund:
        match: POST /v1/refunds
        description: Refund a customer's charge
        type: transfer_funds
        target: body.charge
        amount: body.amount
        fields: { charge: string, amount: integer }
        required: [charge, amount]
        summary: '"Refund " + string(body.amount) + " cents of " + body.charge'
      refunds: { match: GET /v1/refunds, type: read, description: List refunds }

risk:
  amounts: { transfer_funds: [{ over: 5000, add: 15 }, { over: 100000, add: 40 }] }

rules:
  - { id: reads, operations: [pay.refunds], decision: ALLOW }
  - { id: refunds, operations: [pay.refund], roles: [support], decision: ALLOW }
  - id: large-refunds
    operations: [pay.refund]
    roles: [support]
    when: amount > 5000
    decision: REQUIRE_APPROVAL
    approvers: { role: finance }
    message: Finance signs off refunds over $50.
`;
}
