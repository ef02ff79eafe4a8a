import { review } from "../../../src/features/review/model/review.ts";
import { signStatement } from "../../../src/features/review/model/statements.ts";
import { hashJson } from "../../../src/kernel/model/hash.ts";
import { createSigner, generateSigningKey, trustKeys } from "../../../src/kernel/model/token/signing.ts";
import { paymentsPolicy, refundRequest, usePayments } from "../../support/payments.ts";

/** Refunds on `ch_reviewed` need two reviewers, on `ch_watched` a monitor, and on `ch_both` both. */
export const reviewedPolicy = (url, { rules = "", more = "" } = {}) =>
  paymentsPolicy(url, {
    more,
    rules: `
  - id: reviewed
    operations: [pay.refund]
    when: target in ["ch_reviewed", "ch_both"]
    decision: REQUIRE_APPROVAL
    approvers: { role: finance }
    reviewers: { count: 2 }
  - id: watched
    operations: [pay.refund]
    when: target in ["ch_watched", "ch_both"]
    decision: ALLOW
    monitor: { every: 30s }
${rules}`,
  });

export const dimensionsOf = (name) => ({
  model: `model-${name}`,
  provider: `provider-${name}`,
  prompt: `prompt-${name}`,
  retrieval_sources: [`index-${name}`],
  tools: [],
  operator: `team-${name}`,
});

export const statusesOf = ({ controls }) =>
  Object.fromEntries(Object.entries(controls).map(([name, { status }]) => [name, status]));

export const edited = (packet, edit) => {
  const copy = structuredClone(packet);
  edit(copy);
  return copy;
};

/** The payments world, with reviewers, monitors and a clock that follows the gateway's. */
export function useReviews(policy = reviewedPolicy) {
  const world = usePayments(policy);
  let [shift, latest, serial] = [0, 0, 0];
  const now = () => {
    latest = Math.max(latest + 1, Date.now() + shift);
    return new Date(latest).toISOString();
  };

  world.pass = (milliseconds) => {
    shift += milliseconds;
    return world.gateway.advanceClock(milliseconds);
  };
  world.later = (milliseconds) => new Date(Date.now() + shift + milliseconds).toISOString();
  world.propose = (charge, amount = 9000, more = {}) =>
    world.agent.must("POST", "/actions", { request: refundRequest(amount, charge), ...more });
  world.execute = ({ id }) => world.agent.api("POST", `/actions/${id}/execute`);
  world.packetOf = ({ id }) => world.finance.must("GET", `/actions/${id}/packet`);
  world.keys = async () => trustKeys(await world.gateway.jwks());
  world.reviewOf = async (action) => review(await world.packetOf(action), await world.keys());

  world.verifier = async (dimensions = dimensionsOf(++serial)) => {
    const signer = createSigner(generateSigningKey());
    const caller = await world.gateway.register({
      kind: "verifier",
      public_key: signer.publicJwk,
      dimensions,
    });
    let last = null;
    const item = ({ action, action_hash }, stance, more = {}) =>
      signStatement(signer, {
        type: "evidence",
        reviewer: caller.id,
        action_hash,
        request_digest: action.request_digest,
        stance,
        statement: `It ${stance} the refund.`,
        issued_at: now(),
        ...more,
      });
    const event = (more = {}) =>
      signStatement(signer, {
        type: "heartbeat",
        monitor: caller.id,
        agent: world.agent.id,
        sequence: last ? last.sequence + 1 : 0,
        previous_hash: last && hashJson(last),
        at: now(),
        ...more,
      });
    return Object.assign(caller, {
      signer,
      item,
      event,
      say: (action, ...words) => caller.api("POST", `/actions/${action.id}/evidence`, item(action, ...words)),
      beat(more) {
        last = event(more);
        return caller.api("POST", "/heartbeats", last);
      },
    });
  };

  /** An approved action that exercises all six controls: two supporters, one refuter and a monitor. */
  world.fullRun = async () => {
    const action = await world.propose("ch_both", 100);
    const [first, second, refuter, monitor] = await Promise.all([1, 2, 3, 4].map(() => world.verifier()));
    await first.say(action, "supports");
    await second.say(action, "supports", { scope: { target: "ch_both" } });
    await refuter.say(action, "refutes");
    for (let count = 0; count < 3; count++) await monitor.beat();
    const pending = await world.packetOf(action);
    const approval = await world.finance.approve(action.id);
    if (approval.status !== 200) throw new Error(approval.text);
    return {
      action,
      pending,
      packet: await world.packetOf(action),
      verifiers: [first, second, refuter, monitor],
    };
  };
  return world;
}
