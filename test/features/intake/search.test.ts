import { describe, expect, test } from "vitest";
import { rankTemplates } from "../../../src/features/intake/search.ts";
import { httpTemplates } from "../../../src/features/intake/template.ts";
import { loadPolicy } from "../../support/policy.ts";

describe("search over a large API", () => {
  const policy = loadPolicy(
    "gateway: a\nupstreams: { stripe: { preset: stripe }, slack: { preset: slack } }",
  );
  const templates = [...policy.upstreams.values()].flatMap((upstream) => httpTemplates(policy, upstream));

  test.each([
    ["cancel their subscription", "stripe.subscriptions.cancel", true],
    ["refund that customer", "stripe.refunds.create", false],
    ["send a message to #general", "slack.chat.postMessage", false],
  ])("%s finds %s, and takes it unasked only when sure", (goal, name, isSure) => {
    const { ranked, leader } = rankTemplates(templates, goal);
    expect(ranked.slice(0, 5).map(({ operation }) => operation.name)).toContain(name);
    expect(leader?.operation.name).toBe(isSure ? name : undefined);
  });
});
