import { expect, test } from "vitest";
import { callerOf } from "../support/caller.ts";
import { countersign } from "../support/cli.ts";
import { paymentsPolicy, refund, usePayments } from "../support/payments.ts";
import { startWork } from "./work/support.ts";

const world = usePayments((url) =>
  paymentsPolicy(url, { more: "sessions: { roles: [support] }" }).replace(
    "max_executions: 3",
    "standing: { calls: 5, for: 8h }",
  ),
);
const twoSessions = () =>
  Promise.all(
    [1, 2].map(async () => callerOf(world.gateway, await world.agent.must("POST", "/sessions", {}))),
  );

test("a conversation belongs to its session, and the same first message in another begins another", async () => {
  const [mine, theirs] = await twoSessions();
  const begin = (session) =>
    session.must(
      "POST",
      "/intake",
      { operation: "pay.refund", parameters: { amount: 9000 } },
      { "idempotency-key": "k" },
    );
  const { id } = await begin(mine);
  const answer = (caller) => caller.api("POST", `/intake/${id}`, { parameters: { charge: "ch_1" } });
  expect([(await begin(mine)).id === id, (await begin(theirs)).id === id]).toEqual([true, false]);
  expect([(await answer(theirs)).refusal, (await answer(world.agent)).refusal]).toEqual([
    "not_found",
    "not_found",
  ]);
  expect((await mine.action((await answer(mine)).json.action_id)).session).toBe(mine.id);
});

test("a standing grant serves, and is shown to, only the session that it was given in", async () => {
  const [mine, theirs] = await twoSessions();
  const { action_id } = (await refund(mine, 9000)).json.error;
  await countersign(["approve", action_id, "--calls", "3", "--for", "1h"], {
    gateway: world.gateway,
    as: world.finance,
  });
  const statuses = [];
  for (const caller of [theirs, world.agent, mine]) statuses.push((await refund(caller, 8000)).status);
  expect([statuses, world.upstream.received.length]).toEqual([[428, 428, 200], 1]);
  const listed = async (caller) => (await caller.must("GET", "/grants")).items.length;
  expect(await Promise.all([theirs, world.agent, mine].map(listed))).toEqual([0, 1, 1]);
});

test("a session cannot search, and reads only its own calls and work", async () => {
  const [mine, theirs] = await twoSessions();
  const work = await startWork(mine);
  const { receiptId } = await refund(mine, 100);
  await work.submit([{ operation: "pay.refund", target: "ch_1", receipt_id: receiptId }]);
  const paths = [`/receipts/${receiptId}/call`, `/work/${work.id}`, `/work/${work.id}/payload`, "/receipts"];
  const seenBy = async (caller) => [
    ...(await Promise.all(paths.map(async (path) => (await caller.api("GET", path)).status))),
    (await caller.must("GET", "/work")).items.length,
  ];
  expect(await Promise.all([mine, world.agent, theirs].map(seenBy))).toEqual([
    [200, 200, 200, 403, 1],
    [200, 200, 200, 403, 1],
    [404, 404, 404, 403, 0],
  ]);
});
