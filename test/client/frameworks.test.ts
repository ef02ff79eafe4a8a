// The examples import the package by its name, which leads to dist/. `npm test` builds that first.
import { execFile } from "node:child_process";
import { copyFileSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterAll, describe, expect, test } from "vitest";
import { temporaryDir } from "../support/gateway.ts";
import { PAY_SECRET, usePayments } from "../support/payments.ts";
import { refundService } from "../support/refund-service.ts";

const EXAMPLES = join(import.meta.dirname, "../../examples");
const [SMALL, LARGE] = ["charge=ch_1&amount=500", "charge=ch_2&amount=9000"];
const world = usePayments(
  (url) => readFileSync(join(EXAMPLES, "policy.yaml"), "utf8").replace("http://127.0.0.1:8790", url),
  { vars: { UPSTREAM_EXAMPLE: PAY_SECRET } },
);
const dir = temporaryDir();
afterAll(() => rmSync(dir, { recursive: true }));

const received = () => world.upstream.received.map(({ text }) => text);
const actions = async () => (await world.agent.must("GET", "/actions")).items;

describe.each(["ai-sdk", "openai-agents", "langgraph"])("%s", (name) => {
  /** A new process each time, with no variable that could turn tracing on. */
  async function run(file = world.agent.id) {
    const env = { COUNTERSIGN_URL: world.gateway.url, COUNTERSIGN_KEY: world.agent.key };
    const args = [join(EXAMPLES, "frameworks", `${name}.js`), join(dir, file)];
    return (await promisify(execFile)(process.execPath, args, { env })).stdout.trim().split("\n");
  }

  async function paused() {
    world.upstream.respond = refundService().respond;
    const lines = await run();
    const [{ id }] = await actions();
    expect([lines, received()]).toEqual([[`Paused for ${id}`], [SMALL]]);
    return { id, approver: await world.gateway.person(["approver"]) };
  }

  test("a run pauses and exits, the approved call runs once, and a new process gives the model its reply", async () => {
    const { id, approver } = await paused();
    expect([await run(), received()]).toEqual([[`Paused for ${id}`], [SMALL]]);
    await approver.approve(id);
    await expect.poll(received).toEqual([SMALL, LARGE]);

    // The copy is a process that resumed, and died before it had saved.
    copyFileSync(join(dir, world.agent.id), join(dir, name));
    const told = ['{"id":"re_1"}', '{"id":"re_2"}'];
    expect([await run(), await run(name)]).toEqual([told, told]);
    expect([received(), (await actions()).length]).toEqual([[SMALL, LARGE], 1]);
  });

  test("a denied call is never sent, and a new process tells the model why", async () => {
    const { id, approver } = await paused();
    await approver.deny(id, "The order was delivered.");
    expect(await run()).toEqual([
      '{"id":"re_1"}',
      expect.stringMatching(/^NOT EXECUTED: .* denied this call.*The order was delivered\.$/),
    ]);
    expect([received(), (await actions()).length]).toEqual([[SMALL], 1]);
  });
});
