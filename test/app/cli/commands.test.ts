import { expect, test } from "vitest";
import { countersign } from "../../support/cli.ts";
import { refund, usePayments } from "../../support/payments.ts";
import { startUpstream } from "../../support/upstream.ts";

const world = usePayments();
const run = (as, ...args) => countersign(args, { gateway: world.gateway, as });

test("an agent registered by the CLI proposes, a person approves, and it runs once", async () => {
  const agent = (
    await run(
      undefined,
      "principals",
      "add",
      "cli-bot",
      "--kind",
      "agent",
      "--role",
      "support, other",
      "--json",
    )
  ).json;
  const { id, status } = (
    await run(
      agent,
      "actions",
      "propose",
      "pay",
      "post",
      "/v1/refunds",
      "-d",
      '{"charge":"ch_1","amount":9000}',
      "--json",
    )
  ).json;
  expect(status).toBe("pending");
  expect(await run(agent, "approve", id)).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^forbidden: /),
  });
  expect((await run(world.finance, "approve", id)).stdout).toMatch(
    /Asked by +cli-bot.*"amount": 9000.*base 30.*large-refunds.*Approved\./s,
  );
  expect((await run(agent, "actions", "execute", id)).code).toBe(0);
  expect(await run(agent, "actions", "execute", id, "--json")).toMatchObject({
    code: 1,
    json: { error: { code: "already_executed" } },
  });
  expect(world.upstream.received).toHaveLength(1);
});

test("an approver's terminal gets all of a long body, its exact digits, and nothing that it would act on", async () => {
  const charge = JSON.stringify("ch\u001b[2J\u202e\u200b\nStatus approved");
  const body = `{"charge":${charge},"amount":9000,"id":9007199254740995,"note":"${"x".repeat(5000)}","to":"the-recipient"}`;
  const waiting = await world.agent.send("/proxy/pay/v1/refunds", {
    body,
    headers: { "content-type": "application/json" },
  });
  const [shown, listed] = [
    await run(world.finance, "actions", "show", waiting.json.error.action_id),
    await run(world.finance, "actions"),
  ];
  expect(shown.stdout).toMatch(/9007199254740995.*x{5000}.*the-recipient/s);
  for (const { stdout } of [shown, listed]) {
    expect(stdout).toContain("ch<U+001B>[2J<U+202E><U+200B><U+000A>Status approved");
    expect(stdout.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Cf}]/u);
  }
});

test("kill and release work from the CLI", async () => {
  const { id } = (await run(undefined, "kill", `agent:${world.agent.id}`, "-m", "Drill", "--json")).json;
  expect((await refund(world.agent, 1)).refusal).toBe("killed");
  await run(undefined, "kills", "release", id, "-m", "Over");
  expect((await refund(world.agent, 1)).status).toBe(200);
});

test("a kill of writes says that reads go on", async () => {
  const { stdout } = await run(undefined, "kill", `agent:${world.agent.id}`, "-m", "Drill", "--writes");
  expect(stdout).toContain(`only reads are admitted for agent:${world.agent.id}`);
  expect((await refund(world.agent, 1)).refusal).toBe("killed");
  expect((await world.agent.send("/proxy/pay/v1/charges/ch_1")).status).toBe(200);
});

test("wrong use exits with 2, and a gateway that is not there with 1", async () => {
  const { dir } = world.gateway;
  expect(await run(undefined, "kill", "all")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--reason"),
  });
  expect(await countersign(["actions"], { cwd: dir })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("COUNTERSIGN_URL"),
  });
  const gone = await startUpstream();
  gone.close();
  expect(await countersign(["actions"], { gateway: gone, as: world.agent })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Cannot reach"),
  });
});
