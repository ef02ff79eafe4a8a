import { afterAll, beforeEach, expect } from "vitest";
import { usePayments } from "../../support/payments.ts";
import { BOT_TOKEN, CHANNEL, SIGNING_SECRET, startSlack, WORKSPACE } from "./stand-in.ts";

const asks = (id, more) =>
  `  - { id: ${id}, operations: [pay.*], when: 'has(query.${id})', decision: REQUIRE_APPROVAL, ${more} }`;

/** A call's query names the rules that ask for approval of it, as in `?one&pair`. */
const slackPolicy = (url, slackUrl, { place = CHANNEL, more = "" } = {}) => `
gateway: acme
slack:
  workspace: ${WORKSPACE}
  bot_token: UPSTREAM_SLACK_BOT
  signing_secret: UPSTREAM_SLACK_SIGNING
  public_url: https://gate.acme.example
  api_url: ${slackUrl}/api
upstreams:
  pay:
    url: ${url}
    credential: { type: bearer, secret: UPSTREAM_PAY }
    operations:
      refund: { match: POST /refunds, target: body.charge, amount: body.amount, currency: body.currency }
      upload: { match: POST /files }
      charge: { match: "GET /charges/{id}", type: read }
      full:
        match: POST /full-refunds
        facts: { charge: { call: pay.charge, path: { id: body.charge } } }
        amount: facts.charge.amount
        currency: '"USD"'
rules:
${asks("one", `approvers: { role: finance }, slack: ${place}, standing: { calls: 5, for: 1h }`)}
${asks("pair", `approvers: { role: finance, count: 2 }, slack: ${place}`)}
${asks("reviewed", `approvers: { role: finance }, reviewers: { count: 1 }, slack: ${place}`)}
${asks("owned", "approvers: { owner: only }, slack: direct")}
${asks("strict", "approvers: { role: finance }")}
${asks("keyed", "approvers: { role: finance }, passkey: true")}
${more}`;

/** For whatever an alarm or a request's tail does. */
export const soon = (read) => expect.poll(read, { timeout: 60_000 });

export async function useSlack(options = {}) {
  const slack = await startSlack();
  const vars = { UPSTREAM_SLACK_BOT: BOT_TOKEN, UPSTREAM_SLACK_SIGNING: SIGNING_SECRET };
  const world = usePayments((url) => slackPolicy(url, slack.url, options), { vars });
  let serial = 0;
  beforeEach(() => {
    slack.reset();
    slack.ephemeral.length = 0;
  });
  afterAll(() => slack.close());

  const messagesOf = (id) => slack.messages.filter(({ lines }) => lines.at(-1).includes(id));
  return Object.assign(world, {
    slack,
    messagesOf,
    policy: (changes) => slackPolicy(world.upstream.url, slack.url, { ...options, ...changes }),
    /** A person with a Slack account, whose address is written in capitals there. */
    async member(roles = ["finance"], account = {}) {
      const email = `member-${++serial}@acme.example`;
      const person = await world.gateway.person(roles, { email });
      return Object.assign(person, { email, user: slack.addUser(email.toUpperCase(), account) });
    },
    refund: (query, json = {}, { agent = world.agent, ...more } = {}) =>
      agent.send(`/proxy/pay/refunds?${query}`, {
        json: { charge: "ch_1", amount: 9000, currency: "usd", ...json },
        ...more,
      }),
    /** Waits for the first message of a call that waits. `message` is always what Slack shows now. */
    async posted(sending) {
      const reply = await sending;
      expect(reply.refusal, reply.text).toBe("approval_pending");
      const id = reply.json.error.action_id;
      await soon(() => messagesOf(id)).not.toEqual([]);
      return {
        id,
        get message() {
          return messagesOf(id)[0];
        },
        status: async () => (await world.gateway.admin.action(id)).status,
      };
    },
    async press({ user }, message, label = "Approve") {
      const reply = await slack.deliver(world.gateway.url, slack.pressOf(user, message, label));
      expect(reply.status, reply.text).toBe(200);
    },
    /** Presses, and gives what that user alone is told. */
    async refused(member, message, label) {
      const before = slack.ephemeral.length;
      await world.press(member, message, label);
      await soon(() => slack.ephemeral[before]).toMatchObject({
        user: member.user,
        channel: message.channel,
      });
      return slack.ephemeral[before].lines.join(" ");
    },
  });
}
