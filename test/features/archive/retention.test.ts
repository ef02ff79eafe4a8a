import { expect, test } from "vitest";
import { DAY, HOUR, MINUTE, SECOND } from "../../../src/kernel/model/time.ts";
import { useStorage } from "../../kernel/ledger/support/storage.ts";
import { countersign } from "../../support/cli.ts";
import { createIssuer } from "../../support/issuer.ts";
import { paymentsPolicy, refund, refundRequest } from "../../support/payments.ts";
import { loadPolicy } from "../../support/policy.ts";

const issuer = await createIssuer();
const world = useStorage((url) =>
  paymentsPolicy(url, {
    more: `issuers: [${issuer.entry}]\ndeny_for: 5d\nretention: { actions: 2d, nonces: 25h }`,
  }),
);
let elapsed = 0;
const later = (milliseconds) => {
  elapsed += milliseconds;
  return world.later(milliseconds);
};
const erase = (id, as = world.gateway.admin) =>
  as.api("POST", "/ledger/erasures", { id, reason: "Asked for." });
const withToken = (token) => ({ headers: { "countersign-token": token } });
const places = (text) => expect.poll(() => later(MINUTE).then(() => world.placesOf(text)));

/** An approved and executed refund whose every free text holds the mark. Its body is too large for a row. */
async function markedAction(mark) {
  const options = {
    json: { charge: mark, amount: 9000, file: mark.repeat(9000) },
    headers: { "countersign-reason": mark },
  };
  const send = () => world.agent.send("/proxy/pay/v1/refunds", options);
  const id = (await send()).json.error.action_id;
  await world.finance.approve(id, mark);
  const { receiptId } = await send();
  await world.agent.receipt(receiptId);
  return { id, receiptId };
}

test.each([
  ["nonces: 24h", "must be at least 25h"],
  ["archive_after: 1m", "must be at least 10m"],
  ["actions: 30", "must be a duration"],
])("the retention %s is a load error", (setting, message) => {
  expect(loadPolicy(`gateway: acme\nretention: { ${setting} }`)[0].message).toContain(message);
});

test("erasing an action clears every copy, archived or not, and leaves the chain and other calls as they were", async () => {
  const { id, receiptId } = await markedAction("erase-me");
  const call = await refund(world.agent, 100, { charge: "one-call" });
  await refund(world.agent, 100, { charge: "keep-me" });
  await world.fillTo(260);
  await later(2 * HOUR);
  await refund(world.agent, 100, { charge: "recent-call" });
  await places("erase-me").toEqual(["d1 receipts", "r2 held", "r2 kept", "shard actions"]);
  const proofOf = async () => (await world.finance.api("GET", `/receipts/${receiptId}/proof`)).text;
  expect((await proofOf()).length).toBeGreaterThan(72_000);
  const before = (await world.gateway.ledger()).lines.slice(0, -1);

  const erased = await countersign(["ledger", "erase", id, "-m", "Asked for.", "--json"], world);
  expect(erased.json).toMatchObject({ action_id: id, complete: true });
  expect((await erase(call.receiptId)).json).toMatchObject({ action_id: null, complete: true });
  await places("erase-me").toEqual([]);
  expect(await world.placesOf("one-call")).toEqual([]);
  expect(await world.placesOf("keep-me")).toEqual(["d1 receipt_packs", "r2 kept"]);
  expect(await world.placesOf("recent-call")).toEqual(["d1 receipt_packs", "shard entries"]);

  const { lines, receipts } = await world.gateway.ledger();
  expect(lines.slice(0, before.length)).toEqual(before);
  expect(receipts.at(-2)).toMatchObject({ operation: "gate.erase", requester: "admin", action_id: id });
  expect(await world.finance.action(id)).toMatchObject({
    status: "executed",
    action: null,
    target: null,
    erased: true,
  });
  expect((await countersign(["actions", "show", id], world)).stdout).toMatch(/^Amount +erased$/m);
  expect((await proofOf()).length).toBeLessThan(5000);
});

test("erasing an approved action voids it, and only an admin may", async () => {
  const { id, token } = await world.approvedRefund();
  expect((await erase(id, world.finance)).refusal).toBe("forbidden");
  expect((await erase("act_0_unknown")).refusal).toBe("not_found");
  expect((await erase(id)).status).toBe(200);
  expect((await refund(world.agent, 9000, withToken(token))).refusal).toBe("token_void");
  expect(world.upstream.received).toEqual([]);
});

test("an action is not erased while its call is running", async () => {
  const { id } = await world.approvedRefund();
  const { promise: arrived, resolve } = Promise.withResolvers();
  world.upstream.respond = (_received, response) => resolve(response);
  const running = refund(world.agent, 9000);
  const response = await arrived;
  expect((await erase(id)).refusal).toBe("conflict");
  response.end("{}");
  expect((await running).status).toBe(200);
});

test("an erasure that R2 held up says so, and is finished later", async () => {
  const { receiptId } = await markedAction("held-up-here");
  await world.r2("trouble", { down: true });
  expect((await erase(receiptId)).json).toMatchObject({ complete: false });
  await places("held-up-here").toEqual(["r2 held"]);
  await world.r2("trouble", {});
  await places("held-up-here").toEqual([]);
});

test("a large request whose action was never opened is removed, and one that waits is kept", async () => {
  const json = { charge: "ch_1", amount: 9000, file: "x".repeat(200_000) };
  const waiting = (await world.agent.send("/proxy/pay/v1/refunds", { json })).json.error.action_id;
  await world.r2("put", "held/act_0_neveropened/body", "orphan");
  await later(2 * HOUR);
  expect(Object.keys(await world.r2("objects", "held/"))).toEqual([
    `held/${waiting}/action`,
    `held/${waiting}/body`,
  ]);
});

test("retention clears parameters everywhere, and no spent grant comes back", async () => {
  const own = await world.approvedRefund(9001);
  const spentAt = elapsed;
  const iat = Math.floor((Date.now() + elapsed) / SECOND);
  const outside = await issuer.sign(world.agent.id, refundRequest(9002), { iat });
  const spend = async () => [
    (await refund(world.agent, 9001, withToken(own.token))).refusal,
    (await refund(world.agent, 9002, { headers: { "countersign-token": outside, "idempotency-key": "k" } }))
      .refusal,
  ];
  expect(await spend()).toEqual([undefined, undefined]);
  const denied = (await refund(world.agent, 9003)).json.error.action_id;
  await world.finance.deny(denied);
  await markedAction("outlived-this");
  const count = async (table) => (await world.sql(`SELECT count(*) AS rows FROM ${table}`))[0].rows;

  await later(DAY);
  expect(await count("nonces")).toBe(1);
  await places("keep-me").toEqual(["d1 receipt_packs", "r2 kept"]);
  await later(2.5 * DAY);
  await places("keep-me").toEqual([]);
  await places("outlived-this").toEqual([]);
  expect([await count("nonces"), await count("runs"), await count("segment_actions")]).toEqual([0, 0, 0]);
  expect(await world.sql("SELECT id FROM actions")).toEqual([{ id: denied }]);
  expect((await refund(world.agent, 9003)).refusal).toBe("approval_denied");
  expect(await spend()).toEqual(["token_expired", "token_expired"]);

  // Not even when the clock is set back to when both tokens were alive.
  await world.gateway.advanceClock(spentAt - elapsed);
  expect(await spend()).toEqual(["token_void", "token_spent"]);
  expect(world.upstream.received).toHaveLength(3);
  await world.gateway.ledger();
});
