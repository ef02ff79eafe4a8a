import { expect, test } from "vitest";
import { usePayments } from "../../support/payments.ts";
import { addVerifier, authenticity, integrity, startWork } from "./support.ts";

const world = usePayments(undefined, { vars: { SHARDS: "2" } });
const WAIT = { prefer: "wait=45" };
const SHARE = 200;

/** One more request than the share allows. Resolves once one has been answered. */
async function overfill(request) {
  const replies = Array.from({ length: SHARE + 1 }, request);
  expect(await Promise.race(replies)).toMatchObject({
    refusal: "rate_limited",
    text: expect.stringContaining(`${SHARE} waiting`),
  });
  return replies;
}

test("waits for an attestation count against their agent's share, and nobody else's", async () => {
  const [first, second] = [await addVerifier(world.gateway), await addVerifier(world.gateway)];
  const work = await startWork(world.agent);
  const submitted = await work.submit();
  const replies = await overfill(() => world.agent.api("GET", `/work/${work.id}`, undefined, WAIT));
  expect((await world.finance.api("GET", `/work/${work.id}`, undefined, { prefer: "wait=1" })).status).toBe(
    200,
  );
  await first.give(work.id, integrity(submitted));
  await second.give(work.id, authenticity(submitted));
  expect((await Promise.all(replies)).filter(({ json }) => json.status === "verified")).toHaveLength(SHARE);
});

test("waits for a task count against their verifier's share, until a task ends them on every shard", async () => {
  const verifier = await addVerifier(world.gateway);
  const poll = (headers) => verifier.api("POST", "/work/tasks", { phase: 1 }, headers);
  const replies = await overfill(() => poll(WAIT));
  const work = await startWork(world.agent);
  const submitted = await work.submit();
  expect((await Promise.all(replies)).map(({ json }) => json.task?.work_id)).toContain(work.id);
  await verifier.give(work.id, integrity(submitted));
  expect((await poll({ prefer: "wait=1" })).json).toEqual({ task: null });
});
