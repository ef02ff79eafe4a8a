// The part of `npm run chaos` that retries, runs on approval and withdraws, at an upstream that deduplicates and one that does not.
import { setTimeout } from "node:timers/promises";
import { contractDigest } from "../test/support/issuer.ts";

const OPERATIONS = "operations: { refund: { match: POST /refunds, amount: body.amount } }";
const FATES = [...Array(14).fill("answer"), 429, 429, 400, "lose", "drop", "drop"];
const pick = (items) => items[Math.floor(Math.random() * items.length)];

export const retriedUpstreams = (url) => `
  plain: { url: "${url}/plain", ${OPERATIONS} }
  dedupes: { url: "${url}/dedupes", idempotent: true, ${OPERATIONS} }`;

export const RETRIED_RULES = `
  - { id: small, operations: [plain.refund, dedupes.refund], decision: ALLOW }
  - { id: large, operations: [plain.refund, dedupes.refund], when: amount > 5000, decision: REQUIRE_APPROVAL, approvers: { role: finance } }`;

export function createRetried() {
  /** By charge: what was asked for, what the upstream read and did, and what the agent was told. */
  const refunds = new Map();
  const counts = { "429s": 0, "resends deduplicated": 0, replays: 0, "runs on approval": 0, withdrawals: 0 };
  const lies = [];
  let recent = [];

  function respond({ text, headers }, response) {
    const refund = refunds.get(JSON.parse(text).charge);
    const fate = pick(FATES);
    if (fate === 429) counts["429s"]++;
    else refund.read++;
    if (typeof fate === "number") return response.writeHead(fate).end("{}");
    if (fate === "lose") return response.destroy();
    const key = refund.upstream === "dedupes" && headers["idempotency-key"];
    if (key && refund.effects.includes(key)) counts["resends deduplicated"]++;
    else refund.effects.push(key);
    return fate === "drop" ? response.destroy() : response.end(text);
  }

  function newRefund(agent, charge, amount, headers = { "idempotency-key": charge }) {
    const body = JSON.stringify({ charge, amount });
    const refund = {
      agent,
      amount,
      body,
      headers,
      upstream: pick(["plain", "dedupes"]),
      read: 0,
      effects: [],
    };
    refunds.set(charge, refund);
    return refund;
  }

  /** Sends it, and checks the answer against what the upstream has done. */
  async function send(refund) {
    const { agent, upstream, body, headers, effects } = refund;
    const hadRun = effects.length > 0;
    const options = { body, headers: { "content-type": "application/json", ...headers } };
    const reply = await agent.send(`/proxy/${upstream}/refunds`, options);
    const told = reply.refusal ? reply.json.message : "";
    if (reply.headers["countersign-replayed"]) counts.replays++;
    const isTrue =
      reply.status === 200 || told.startsWith("ALREADY EXECUTED")
        ? effects.length > 0 && (reply.refusal || reply.text === body)
        : !(hadRun && told.startsWith("NOT EXECUTED") && "idempotency-key" in headers);
    if (!isTrue) lies.push(`${body} ran ${effects.length} times, and was answered ${reply.text}`);
    return reply;
  }

  async function sendAndRetry(refund) {
    recent.push(refund);
    await send(refund);
    await send(refund);
  }

  function kinds(finance) {
    async function approved(refund) {
      refund.actionId = (await send(refund)).json.error.action_id;
      const { action_hash } = await finance.action(refund.actionId);
      await finance.must("POST", `/actions/${refund.actionId}/approve`, { action_hash });
      return refund;
    }
    return [
      (agent, charge) => sendAndRetry(newRefund(agent, charge, 1)),
      async (agent, charge) => sendAndRetry(await approved(newRefund(agent, charge, 9000))),
      async (agent, charge) => {
        (await approved(newRefund(agent, charge, 9000, { "countersign-run": "on-approval" }))).mustRun = true;
        counts["runs on approval"]++;
      },
      async (agent, charge) => {
        const refund = await approved(newRefund(agent, charge, 9000));
        recent.push(refund);
        async function withdraw() {
          if ((await finance.api("POST", `/actions/${refund.actionId}/withdraw`, {})).status !== 200) return;
          refund.isWithdrawn = true;
          counts.withdrawals++;
        }
        await Promise.all([withdraw(), setTimeout(Math.random() * 10).then(() => send(refund))]);
      },
    ];
  }

  /** Sends this round's calls again, after the crash. */
  function retryAll() {
    const again = recent;
    recent = [];
    return Promise.all(again.map(send));
  }

  /** A run that a crash or a 429 put off starts again by an alarm, in real time. */
  async function awaitRuns() {
    const deadline = Date.now() + 120_000;
    for (const refund of refunds.values()) {
      const isDue = async () => (await refund.agent.action(refund.actionId)).status === "approved";
      while (refund.mustRun && (await isDue())) {
        if (Date.now() > deadline) throw new Error(`${refund.body} was approved, and never ran by itself.`);
        await setTimeout(200);
      }
    }
  }

  function* problems(receipts) {
    yield* lies;
    const sent = receipts.filter(
      ({ operation, execution_status }) =>
        operation?.endsWith(".refund") && execution_status !== "not_executed",
    );
    const byDigest = Map.groupBy(sent, ({ request_digest }) => request_digest);
    for (const { upstream, body, amount, read, effects, isWithdrawn } of refunds.values()) {
      const request = {
        upstream,
        method: "POST",
        path: "/refunds",
        headers: { "content-type": "application/json" },
        body,
      };
      const said = (byDigest.get(contractDigest(request)) ?? []).map(
        ({ execution_status }) => execution_status,
      );
      const successes = said.filter((status) => status === "succeeded").length;
      // An allowed call has no grant: after `unknown`, its retry to a plain upstream is a new call.
      const times = upstream === "dedupes" ? effects.length : amount > 5000 ? read : successes;
      if (times > 1) yield `${body} ran ${times} times.`;
      if (isWithdrawn && read > 0) yield `${body} ran, though its approval was withdrawn.`;
      if (said.length < read) yield `${body} ran without a receipt.`;
      if (effects.length > 0 ? said.every((status) => status === "failed") : successes > 0)
        yield `${body} ran ${effects.length} times, and its receipts say ${said}.`;
    }
  }

  return { counts, respond, kinds, retryAll, awaitRuns, problems };
}
