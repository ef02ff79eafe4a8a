import { describe, expect, test } from "vitest";
import { CLIENTS, connectClient, NEGOTIATING, pendingAction, refusalOf, textOf } from "./support/clients.ts";
import { useShop } from "./support/shop.ts";
import { sentReceipts } from "./support/tasks.ts";
import { openSession, post, statelessCall, toolCall } from "./support/wire.ts";

const world = useShop();
const [SMALL, LARGE] = [100, 9000].map((cents) => ({ customer: "c_1", cents }));
const KEY = { "idempotency-key": "k1" };
const RUN = { "countersign-run": "on-approval" };

/** Each gives a way to call a tool with a request id and headers. A session's replies come as events. */
const ERAS = {
  async "a session"(upstream = "shop") {
    const session = await openSession(world.agent, upstream);
    return (name, given, id, headers) =>
      post(world.agent, upstream, toolCall(name, given, id), { headers: { ...session, ...headers } });
  },
  "2026-07-28":
    (upstream = "shop") =>
    (name, given, id, headers) =>
      statelessCall(world.agent, upstream, name, given, { id, headers }),
};

async function approve() {
  const id = await pendingAction(world.agent);
  await world.approver.approve(id);
  return id;
}

const replyOf = (id) => world.agent.api("GET", `/actions/${id}/reply`, undefined, { prefer: "wait=20" });

describe.each(Object.keys(ERAS))("in %s", (era) => {
  test.each([
    ["allowed", SMALL],
    ["approved", LARGE],
  ])("a retry of an %s call gets its result under the new request's id", async (kind, given) => {
    const call = await ERAS[era]();
    if (kind === "approved") await call("issue_credit", given, 1, KEY).then(approve);
    const first = await call("issue_credit", given, 2, KEY);
    expect(first.headers["content-type"]).toMatch(
      era === "a session" ? "text/event-stream" : "application/json",
    );
    const again = await (await ERAS[era]())("issue_credit", given, "third", KEY);
    expect(again.json).toEqual({ ...first.message, id: "third" });
    expect([again.headers["countersign-replayed"], again.receiptId]).toEqual(["true", first.receiptId]);
    expect(world.shop.ran).toEqual([`credit ${given.cents}`]);
  });

  test("without a key, or with another, an allowed call is a new one", async () => {
    const call = await ERAS[era]();
    for (const [id, headers] of [{}, {}, KEY, { "idempotency-key": "k2" }].entries())
      await call("issue_credit", SMALL, id + 1, headers);
    expect(world.shop.ran).toHaveLength(4);
  });

  test("where no reply is kept, a retry is told that the call ran", async () => {
    const call = await ERAS[era]("forgetful");
    await call("issue_credit", SMALL, 1, KEY);
    const { result } = (await call("issue_credit", SMALL, 2, KEY)).message;
    expect([textOf(result), world.shop.ran]).toEqual([
      expect.stringMatching(/^ALREADY EXECUTED/),
      ["credit 100"],
    ]);
  });

  test("a call that is held and runs on approval is sent once, and gets its result", async () => {
    const call = await ERAS[era]("held");
    const held = call("issue_credit", LARGE, 7, RUN);
    await approve();
    expect((await held).message).toMatchObject({ id: 7, result: { structuredContent: { cents: 9000 } } });
    expect(world.shop.ran).toEqual(["credit 9000"]);
  });

  test("the reply route gives the one message that answers a call which ran on approval", async () => {
    await (await ERAS[era]("auto"))("issue_credit", LARGE, 7);
    const { json } = await replyOf(await approve());
    expect([json.id, textOf(json.result), world.shop.ran]).toEqual([7, "credit 9000", ["credit 9000"]]);
  });
});

test.each(CLIENTS)("%s collects a run on approval by calling again, once", async (kind) => {
  const client = await connectClient(world, kind, "auto");
  expect(textOf(await client.call("issue_credit", LARGE))).toContain("It will run by itself");
  await approve();
  await expect.poll(() => world.shop.ran).toEqual(["credit 9000"]);
  expect((await client.call("issue_credit", LARGE)).structuredContent).toEqual({ cents: 9000 });
  expect(refusalOf(await client.call("issue_credit", LARGE)).code).toBe("approval_pending");
  expect(world.shop.ran).toEqual(["credit 9000"]);
});

test("a run on approval that is asked for input goes on when its client calls again", async () => {
  const client = await connectClient(world, NEGOTIATING, "auto");
  await client.call("transfer", LARGE);
  await approve();
  await expect.poll(() => world.shop.sent()).toHaveLength(1);
  expect([textOf(await client.call("transfer", LARGE)), world.shop.ran]).toEqual([
    "transfer 9000",
    ["transfer 9000"],
  ]);
});

test("a retry of a call with several rounds is told that its last round ran", async () => {
  const call = (more) => statelessCall(world.agent, "shop", "transfer", SMALL, { headers: KEY, ...more });
  const answer = ({ message }) =>
    call({
      requestState: message.result.requestState,
      inputResponses: { confirm: { action: "accept", content: { sure: true } } },
    });
  expect(textOf((await answer(await call())).message.result)).toBe("transfer 100");
  const again = await call();
  const { result } = (again.message.result.resultType === "input_required" ? await answer(again) : again)
    .message;
  expect([textOf(result), world.shop.ran]).toEqual([
    expect.stringMatching(/^(transfer 100|ALREADY EXECUTED)/),
    ["transfer 100"],
  ]);
});

describe("when a session expires while its call waits", () => {
  async function expired(upstream = "shop") {
    const call = await ERAS["a session"](upstream);
    await call("issue_credit", LARGE, 1);
    world.shop.sessions.clear();
    return { call, id: await approve() };
  }

  test("a repeat gets the 404 that makes a client reconnect, and then runs under the same approval", async () => {
    const { call, id } = await expired();
    expect((await call("issue_credit", LARGE, 2)).status).toBe(404);
    const { result } = (await (await ERAS["a session"]())("issue_credit", LARGE, 1)).message;
    expect([textOf(result), world.shop.ran]).toEqual(["credit 9000", ["credit 9000"]]);
    expect(await sentReceipts(world)).toMatchObject([
      { action_id: id, execution_status: "failed", upstream_status: 404 },
      { action_id: id, execution_status: "succeeded" },
    ]);
  });

  test.each([
    ["executing it", "shop", (id) => world.agent.api("POST", `/actions/${id}/execute`)],
    ["its run on approval", "auto", replyOf],
  ])("%s opens a new session, and closes that", async (_name, upstream, run) => {
    const { text } = await run((await expired(upstream)).id);
    expect([text, world.shop.sent().length]).toEqual([expect.stringContaining("credit 9000"), 1]);
    await expect.poll(() => world.shop.received.at(-1).method).toBe("DELETE");
    await expect.poll(() => world.shop.sessions.size).toBe(0);
  });
});
