gateway: example
upstreams:
  # service.js stands in for Stripe here. Without these three keys, calls go to the real one.
  stripe:
    preset: stripe
    url: http://127.0.0.1:8790
    assertion: true
    credential: { secret: UPSTREAM_EXAMPLE }
  reports:
    adapter: file
rules:
  - { id: reads, operations: ["*"], types: [read], decision: ALLOW }
  - { id: refunds, operations: [stripe.refunds.create], decision: ALLOW }
  - id: large-refunds
    operations: [stripe.refunds.create]
    when: amount > 5000
    decision: REQUIRE_APPROVAL
  - id: own-reports
    operations: [reports.write]
    when: target.startsWith(agent.id + "/")
    decision: REQUIRE_APPROVAL
