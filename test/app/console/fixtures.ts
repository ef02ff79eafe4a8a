import { startFlow } from "../../features/oauth/support.ts";
import { refund } from "../../support/payments.ts";

/** Refunds over 50 take one person; over 1,000, two with passkeys; on `ch_vip`, one with a passkey. */
export const consolePolicy = (url, more = "") => `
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
        summary: '"Refund on " + body.charge'
      upload: { match: "PUT /files/{name}", type: write, target: path.name }
risk:
  amounts: { transfer_funds: [{ over: 100000, add: 25 }] }
rules:
  - { id: refunds, operations: [pay.refund], decision: ALLOW }
  - id: large-refunds
    operations: [pay.refund]
    when: amount > 5000 && amount <= 100000 && target != "ch_vip"
    decision: REQUIRE_APPROVAL
    approvers: { role: finance }
    standing: { calls: 10, amount: 50000, for: 8h }
    message: Finance signs off refunds over $50.
  - id: very-large-refunds
    operations: [pay.refund]
    when: amount > 100000
    decision: REQUIRE_APPROVAL
    approvers: { role: finance, count: 2 }
    passkey: true
    message: Refunds over $1,000 take two people.
  - id: key-accounts
    operations: [pay.refund]
    when: target == "ch_vip"
    decision: REQUIRE_APPROVAL
    approvers: { role: finance }
    passkey: true
  - { id: uploads, operations: [pay.upload], decision: REQUIRE_APPROVAL, approvers: { role: finance } }
${more}
`;

/** A refund that waits, as its record. */
export async function waitingRefund(agent, amount, options) {
  return agent.action((await refund(agent, amount, options)).json.error.action_id);
}

/** The page on which the person, signed in as `ui`, is asked to let this host connect. */
export async function consentPath(gateway, person, client_id) {
  const { text } = await (await startFlow(gateway, person, { client_id })).page();
  return `/connect?${/name="request" value="([^"]*)"/.exec(text)[1].replaceAll("&amp;", "&")}`;
}

/** The fields that the page's form posts for these actions. */
export function voteFields(decision, actions, more = {}) {
  const ruled = actions.map(({ id, action_hash }) => ["ruled", `${id} ${action_hash}`]);
  return [...ruled, ...Object.entries({ decision, ...more })];
}

/** The `passkey` field that the page's script would add to them. */
export async function passkeyField(ui, fields, overrides, passkey = ui.passkey) {
  const { ticket, options } = (await ui.step("/rulings/challenge", fields)).json;
  return ["passkey", JSON.stringify({ ticket, ...passkey.get(options, overrides) })];
}

const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'" };

/** A page's text, with one space between its parts. */
export function wordsOf({ text }) {
  return text
    .replace(/<[^>]*>/g, " ")
    .replace(/&(amp|lt|gt|quot|#39);/g, (_, name) => ENTITIES[name])
    .replace(/\s+/g, " ");
}

/** What the page after a form's redirect will say. */
export function noticeOf({ headers }) {
  const [, payload] = /countersign-notice=([\w-]+)/.exec(headers["set-cookie"]);
  return JSON.parse(Buffer.from(payload, "base64url")).text;
}
