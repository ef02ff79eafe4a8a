import { expect, test } from "vitest";
import { usePayments } from "../../support/payments.ts";

const policy = (url, when = "false") => `
gateway: acme
upstreams:
  git: { preset: git, url: "${url}", credential: { type: basic, secret: UPSTREAM_PAY } }
rules:
  - { id: all, operations: ["git.*"], decision: ALLOW }
  - { id: guarded, operations: [git.push], when: '${when}', decision: REQUIRE_APPROVAL }
`;
const world = usePayments(policy);

const packet = (text) => (Buffer.byteLength(text) + 4).toString(16).padStart(4, "0") + text;
const update = (branch, capabilities = "") =>
  packet(`${"1".repeat(40)} ${"2".repeat(40)} refs/heads/${branch}${capabilities}`);

test("a push is replayed with its refs and options, and its probe as a fetch", async () => {
  const { agent, gateway, upstream } = world;
  for (const body of [
    "0000",
    `${update("topic", "\0report-status")}0000PACK`,
    `${update("été", "\0report-status")}${update("main")}0000PACK`,
    `${update("topic", "\0push-options")}0000${packet("ci.skip")}0000PACK`,
  ]) {
    const headers = { "content-type": "application/x-git-receive-pack-request" };
    const { receiptId } = await agent.send("/proxy/git/acme/web.git/git-receive-pack", { body, headers });
    await agent.receipt(receiptId);
  }
  expect(upstream.received).toHaveLength(4);

  const when = 'body.refs.exists(ref, ref.name == "refs/heads/main") || "ci.skip" in body.options';
  expect(
    await gateway.admin.must("POST", "/policy/replay", { policy: policy(upstream.url, when) }),
  ).toMatchObject({
    judged: 4,
    changes: [{ from: { decision: "ALLOW" }, to: { rules: ["guarded"] }, count: 2 }],
  });
});
