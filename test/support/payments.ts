import { afterAll, beforeAll, beforeEach } from "vitest";
import { startGateway } from "./gateway.ts";
import { PAY_SECRET, paymentsPolicy, refundRequest } from "./payments-policy.ts";
import { startUpstream } from "./upstream.ts";

export * from "./payments-policy.ts";

/**
 * One gateway and upstream for a test file, with `finance` to approve. Each test gets a new `agent`
 * and an upstream that has received nothing.
 */
export function usePayments(policy = paymentsPolicy, options = {}) {
  const world = {};
  beforeAll(async () => {
    world.upstream = await startUpstream();
    const vars = { UPSTREAM_PAY: PAY_SECRET, ...options.vars };
    world.gateway = await startGateway({ ...options, vars, policy: await policy(world.upstream.url) });
    world.finance = await world.gateway.person(["finance"]);
  });
  beforeEach(async () => {
    world.upstream.reset();
    await world.gateway.setFaults();
    world.agent = await world.gateway.agent();
  });
  afterAll(async () => {
    await world.gateway?.stop();
    world.upstream?.close();
  });
  /** A large refund that finance has approved, as its agent sees it. */
  world.approvedRefund = async (amount = 9000, agent = world.agent) => {
    const { id } = await agent.must("POST", "/actions", { request: refundRequest(amount) });
    await world.finance.approve(id);
    return agent.action(id);
  };
  return world;
}
