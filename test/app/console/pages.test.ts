import { beforeAll, expect, test } from "vitest";
import { signIn } from "../../support/passkey.ts";
import { refund, refundRequest, usePayments } from "../../support/payments.ts";
import { consolePolicy, noticeOf, voteFields, waitingRefund, wordsOf } from "./fixtures.ts";

const world = usePayments(consolePolicy);
let ui = null;
let lead = null;

beforeAll(async () => {
  lead = await world.gateway.person(["finance", "security"]);
  ui = await signIn(world.gateway, lead);
});

const words = async (path, client = ui) => wordsOf(await client.get(path));
const amounts = () => world.upstream.received.map(({ text }) => JSON.parse(text).amount);
const upload = async (body, type) =>
  (
    await world.agent.send("/proxy/pay/files/report", {
      method: "PUT",
      body,
      headers: { "content-type": type },
    })
  ).json.error.action_id;

test("the approval page shows the stored request, the risk's parts, the rules and earlier runs", async () => {
  await refund(world.agent, 1200, { charge: "ch_seen" });
  const body = `{"charge":"ch_seen","amount":184000,"id":9007199254740995,"a.b":"1","a":{"b":1},"memo":"${"x".repeat(5000)}","to":"last"}`;
  const headers = { "content-type": "application/json", "countersign-reason": "Billed twice" };
  const { id } = await waitingRefund(world.agent, 0, { json: undefined, body, headers });
  await expect.poll(() => words(`/actions/${id}`)).toContain(`Refund on ch_seen ${world.agent.id} Succeeded`);
  const page = await words(`/actions/${id}`);
  for (const expected of [
    `Asked by ${world.agent.id} Operation pay.refund Target ch_seen Amount 184000 POST /v1/refunds`,
    "body.id 9007199254740995",
    'body.a.b 1 body["a.b"] 1',
    `body.memo ${"x".repeat(5000)} body.to last`,
    "Unchecked The agent's own words. Nothing has verified them. Billed twice",
    "High · 65 Base 30 Role +0 Amount +25 Target +10",
    "Refunds over $1,000 take two people.",
    "23 hours left to decide",
    "Needs 2 × finance, with a passkey",
  ]) {
    expect(page).toContain(expected);
  }
});

test("a body that is too long or not text says so, and downloads byte for byte", async () => {
  for (const [body, warning] of [
    [Buffer.from(`${"line\n".repeat(50_000)}END`), "Only the first 200,000 of 250,003 characters are shown."],
    [Buffer.of(0xff, 0x00, 0xfe), "It is 3 bytes , and not text."],
  ]) {
    const id = await upload(body, "application/octet-stream");
    expect(await words(`/actions/${id}`)).toContain(warning);
    const { bytes, headers } = await ui.get(`/actions/${id}/body`);
    expect([bytes.equals(body), headers["content-disposition"]]).toEqual([
      true,
      `attachment; filename="${id}.bin"`,
    ]);
  }
});

test("a decision on a hash that is not the action's is refused, with a receipt", async () => {
  const [shown, other] = [await waitingRefund(world.agent, 9000), await waitingRefund(world.agent, 9500)];
  const reply = await ui.post(
    "/rulings",
    voteFields("approve", [{ ...other, action_hash: shown.action_hash }]),
  );
  expect([reply.status, (await world.agent.action(other.id)).status]).toEqual([403, "pending"]);
  const { receipts } = await world.gateway.ledger();
  expect(receipts.filter(({ requester, refusal }) => requester === lead.id && refusal)).toMatchObject([
    { operation: "gate.action.approve", refusal: "digest_mismatch", action_id: other.id },
  ]);
});

test("the inbox is a person's own: not what their role cannot decide, their agent asks, or they have approved", async () => {
  const owned = await waitingRefund(await world.gateway.agent(["support"], { owner: lead.id }), 9000);
  const open = await waitingRefund(world.agent, 9000);
  const auditor = await signIn(world.gateway, await world.gateway.person(["auditor"]));
  const lists = async (client, path) => {
    const { text } = await client.get(path);
    return [owned, open].map(({ id }) => text.includes(id));
  };
  expect(await lists(ui, "")).toEqual([false, true]);
  expect(await lists(auditor, "")).toEqual([false, false]);
  expect(await lists(auditor, "?view=all")).toEqual([true, true]);
  expect(await words(`/actions/${owned.id}`)).toContain(
    "You own this agent, so your approval would not count.",
  );
  for (const client of [ui, auditor])
    expect((await client.post("/rulings", voteFields("approve", [owned]))).status).toBe(403);
  await ui.post("/rulings", voteFields("approve", [open]));
  expect(await lists(ui, "")).toEqual([false, false]);
  expect(await lists(ui, "?view=history")).toEqual([true, true]);
});

test("paging through the inbox meets every waiting action on every shard once", async () => {
  const agents = [world.agent, await world.gateway.agent(), await world.gateway.agent()];
  await Promise.all(
    Array.from({ length: 60 }, (_, index) =>
      agents[index % 3].must("POST", "/actions", { request: refundRequest(6000 + index) }),
    ),
  );
  const seen = [];
  for (let path = "?view=all"; path; ) {
    const { text } = await ui.get(path);
    seen.push(...[...text.matchAll(/id="open-(\w+)"/g)].map(([, id]) => id));
    path = /href="\/gate\/console([^"]*)" rel="next"/.exec(text)?.[1].replaceAll("&amp;", "&");
  }
  const { items } = await lead.must("GET", "/actions?status=pending&limit=1000");
  expect(seen).toEqual(items.map(({ id }) => id));
  expect(seen.length).toBeGreaterThan(60);
});

test("a batch says which of its actions could not be decided, and decides the rest", async () => {
  const batch = [await waitingRefund(world.agent, 6000), await waitingRefund(world.agent, 7000)];
  const long = await upload("x".repeat(20_000), "text/plain");
  const review = await words(`/batch?id=${batch[0].id}&id=${batch[1].id}&id=${long}`);
  expect(review).toMatch(
    /Review 2 actions Left out: .* too long for a batch.*body.amount 6000.*body.amount 7000/,
  );
  await world.agent.must("POST", `/actions/${batch[0].id}/cancel`);
  const reply = await ui.post("/rulings", voteFields("approve", batch));
  expect(wordsOf(reply)).toMatch(
    /You approved 1 action\. 1 could not be approved\..*6000 Not approved The action is cancelled.*7000 Approved/,
  );
  for (const amount of [6000, 7000]) await refund(world.agent, amount);
  expect(amounts()).toEqual([7000]);
});

test("a standing grant is given within the rule's limits, listed with its use, and revoked", async () => {
  const action = await waitingRefund(world.agent, 6000);
  const give = (limits) =>
    ui.post(
      "/rulings",
      voteFields("approve", [action], { standing: "on", calls: "3", for: "1h", ...limits }),
    );
  expect(wordsOf(await give({ calls: "11" }))).toContain("The rules permit at most 10 calls");
  expect(wordsOf(await give({ amount: "20,000" }))).toContain("amount: must be a plain number");
  expect(wordsOf(await give({ for: "a day" }))).toContain("for: must be a duration");
  expect((await world.agent.action(action.id)).status).toBe("pending");
  await give({ amount: " 20000 " });
  await refund(world.agent, 7000);
  const listed = await ui.get("/standing");
  expect(wordsOf(listed)).toContain(
    `pay.refund on ch_1 Live ${world.agent.id} 1 of 3 7000 of 20000 ${lead.id}`,
  );
  await ui.post(/action="\/gate\/console(\/standing\/[^"]+)"/.exec(listed.text)[1]);
  expect((await refund(world.agent, 8000)).status).toBe(428);
  expect(amounts()).toEqual([7000]);
});

test("the kill page previews what its scope voids and lists the calls in flight", async () => {
  const scope = `agent:${world.agent.id}`;
  await ui.post(
    "/rulings",
    voteFields("approve", [await waitingRefund(world.agent, 6000)], {
      standing: "on",
      calls: "3",
      for: "1h",
    }),
  );
  await waitingRefund(world.agent, 200_000);
  const held = Promise.withResolvers();
  world.upstream.respond = (_, response) => held.resolve(response);
  const running = refund(world.agent, 100);
  const response = await held.promise;
  const page = await words(`/kill?scope=${scope}`);
  expect(page).toContain("Approved, not yet run 1 Partial approvals 0 Standing grants 1");
  expect(page).toContain("1 waiting action would be held, and 1 call already sent may still finish.");
  expect(page).toContain(`Sent pay.refund ${world.agent.id}`);
  expect(noticeOf(await ui.post("/kill", { scope }))).toContain("1 call sent earlier may still finish.");
  response.end("{}");
  expect((await running).status).toBe(200);
  expect(await words(`/kill?scope=${scope}`)).toContain(
    "Approved, not yet run 0 Partial approvals 0 Standing grants 0",
  );
  for (const path of ["", "/people", "/nowhere"])
    expect(await words(path)).toContain(`Stopped: calls by ${world.agent.id}`);
});

test("the switch works while every shard is down, and only for admins and security", async () => {
  const scope = `agent:${world.agent.id}`;
  const approver = await signIn(world.gateway, world.finance);
  expect((await approver.post("/kill", { scope })).status).toBe(403);
  expect(wordsOf(await ui.post("/kill", { scope: "upstream:pya" }))).toContain('There is no upstream "pya"');
  await world.gateway.setFaults({ object: "shard", when: "before" });
  expect(await words("/kill")).toMatch(/Stop these calls now.*4 shards did not answer/);
  expect((await ui.post("/kill", { scope })).status).toBe(303);
  await world.gateway.setFaults();
  expect((await refund(world.agent, 100)).refusal).toBe("killed");
  expect(amounts()).toEqual([]);
});
