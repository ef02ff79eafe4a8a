import { afterAll, beforeEach, expect } from "vitest";
import { paymentsPolicy, usePayments } from "../../support/payments.ts";
import { startUpstream } from "../../support/upstream.ts";
import { runAlarmJobs } from "../activity/support.ts";

export const HOOK_KEY = Buffer.from("a signing key of thirty-two byte");
export const SLACK_PATH = "/services/T000/B000/not-to-be-logged";

/** A gateway whose policy posts to two loopback servers, `hooks` and `slack`. `receivers` words its list. */
export async function useReceivers(receivers, options = {}) {
  const [hooks, slack] = await Promise.all([startUpstream(), startUpstream()]);
  const policyWith = (list) => (url) =>
    paymentsPolicy(url, {
      rules: options.rules,
      more: `notifications:\n  public_url: https://gate.acme.example/\n  receivers:${list(hooks.url)}`,
    });
  const vars = {
    UPSTREAM_HOOK: `whsec_${HOOK_KEY.toString("base64")}\n`,
    UPSTREAM_SLACK: slack.url + SLACK_PATH,
    UPSTREAM_WEAK: "hunter2",
  };
  const world = usePayments(policyWith(receivers), { vars });
  const status = async () => (await world.gateway.admin.must("GET", "/receivers")).items;
  beforeEach(() => {
    hooks.reset();
    slack.reset();
  });
  afterAll(() => {
    hooks.close();
    slack.close();
  });
  return Object.assign(world, {
    hooks,
    slack,
    setReceivers: (list) => world.gateway.setPolicy(policyWith(list)(world.upstream.url)),
    statusOf: async (id) => (await status()).find((one) => one.id === id),
    /** The bodies that were posted to a path. */
    posted: (path) => hooks.received.filter(({ url }) => url === path).map(({ text }) => JSON.parse(text)),
    /** Resolves once everything that has happened so far has been queued and taken. */
    async drained() {
      const waiting = async () => {
        await runAlarmJobs(world.gateway);
        return (await status()).filter((one) => one.waiting > 0);
      };
      await expect.poll(waiting).toEqual([]);
    },
  });
}
