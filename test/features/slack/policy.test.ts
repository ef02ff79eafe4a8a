import { expect, test } from "vitest";
import { slackKeys } from "../../../src/features/slack/policy-keys.ts";
import { freshSignature, isSignedWith } from "../../../src/features/slack/signature.ts";
import { loadPolicy } from "../../../src/kernel/model/policy/load.ts";

const APP =
  "slack: { workspace: T0ACME, bot_token: UPSTREAM_SLACK, signing_secret: UPSTREAM_SIGNING, public_url: https://gate.example }";
const policyWith = (keys, top = APP, upstream = "") => `gateway: acme
upstreams: { pay: { url: https://pay.example, operations: { refund: { match: POST /refunds } } }, ${upstream} }
rules:
  - { id: all, operations: [pay.refund], ${keys} }
${top}`;
const ASKS = "decision: REQUIRE_APPROVAL, slack: C0FINANCE";

test.each([
  ["a channel's name", policyWith('decision: REQUIRE_APPROVAL, slack: "#finance"'), 4, "a channel's id"],
  ["no app", policyWith(ASKS, ""), 4, "needs the top-level key slack"],
  ["a passkey", policyWith(`${ASKS}, passkey: true`), 4, "cannot go with passkey"],
  ["a rule that allows", policyWith("decision: ALLOW, slack: direct"), 4, "has no effect"],
  ["a channel that sees too much", policyWith(ASKS, `${APP}\nvisibility: involved`), 4, 'must be "direct"'],
  [
    "a token that agents can use",
    policyWith(ASKS, APP, "chat: { preset: slack }"),
    5,
    'of the upstream "chat"',
  ],
])("a policy with %s does not load", (_, text, line, words) => {
  expect(loadPolicy(text, [slackKeys])).toEqual([
    expect.objectContaining({ line, message: expect.stringContaining(words) }),
  ]);
});

test("the example in Slack's guide to verifying requests is accepted, for five minutes", () => {
  const body =
    "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c";
  const headers = new Headers({
    "X-Slack-Request-Timestamp": "1531420618",
    "X-Slack-Signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
  });
  const after = (seconds) => freshSignature(headers, (1531420618 + seconds) * 1000);
  expect(isSignedWith("8f742231b10e8888abcd99yyyzzz85a5", after(300), Buffer.from(body))).toBe(true);
  expect(after(301)).toBeNull();
});
