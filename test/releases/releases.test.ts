// Every later release must pass this on every state in states/. A reply may gain members, and lose none.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { DAY, MINUTE } from "../../src/kernel/model/time.ts";
import { callerOf } from "../support/caller.ts";
import { countersign } from "../support/cli.ts";
import { temporaryDir } from "../support/gateway.ts";
import { consoleClient } from "../support/passkey.ts";
import { refund } from "../support/payments-policy.ts";
import { readWithoutPort, STATES, startAt } from "./world.ts";

describe.each(readdirSync(STATES))("the state in %s", (archive) => {
  const keepsReplies = archive !== "0.1.0.tar.gz";
  let [notes, world, gateway, as] = [];
  const read = (name) => readFileSync(join(gateway.dir, name), "utf8");
  const amounts = () => world.received.map((body) => JSON.parse(body).amount);
  const present = (amount, token) => refund(as.agent, amount, { headers: { "countersign-token": token } });
  const execute = (id) => as.agent.api("POST", `/actions/${id}/execute`);

  async function expectEveryReceipt() {
    const receiptsOf = (text) => text.split("\n").filter((line) => line.includes('"receipt":'));
    const written = receiptsOf(read("export.jsonl")).map((line) => JSON.parse(line).receipt);
    const now = new Map((await gateway.ledger()).receipts.map((receipt) => [receipt.id, receipt]));
    expect(written.length).toBeGreaterThan(256);
    expect(written.map(({ id }) => now.get(id))).toEqual(written);
  }

  beforeAll(async () => {
    const dir = temporaryDir();
    execFileSync("tar", ["-xzf", join(STATES, archive), "-C", dir]);
    notes = JSON.parse(readFileSync(join(dir, "notes.json"), "utf8"));
    world = await startAt(notes.time, dir);
    gateway = world.gateway;
    as = Object.fromEntries(
      Object.entries(notes.callers).map(([name, one]) => [name, callerOf(gateway, one)]),
    );
  });
  beforeEach(() => {
    world.received.length = 0;
  });
  afterAll(() => gateway?.stop());

  test("reads as it did", async () => {
    const reads = {};
    for (const path of Object.keys(notes.reads)) reads[path] = await readWithoutPort(gateway.admin, path);
    expect(reads).toMatchObject(notes.reads);
    await expectEveryReceipt();
  });

  test("has an export that still verifies, and that today's ledger extends", async () => {
    writeFileSync(join(gateway.dir, "jwks.json"), JSON.stringify(notes.jwks));
    writeFileSync(join(gateway.dir, "today.jsonl"), (await gateway.ledger()).text);
    for (const files of [["export.jsonl"], ["today.jsonl", "--since", "export.jsonl"]]) {
      const verified = await countersign(["verify", ...files, "--keys", "jwks.json"], { cwd: gateway.dir });
      expect(verified.code, verified.stdout + verified.stderr).toBe(0);
    }
  });

  test("still refuses what it refused", async () => {
    const replies = [
      await present(9004, notes.tokens.spent),
      await present(9006, notes.tokens.outsideSpent),
      await refund(as.agent, 9004, { headers: { "idempotency-key": "once" } }),
      await execute(notes.actions.denied),
      await execute(notes.actions.pending),
      await refund(as.capped, 41),
      await refund(as.killed, 1),
      await refund(as.deactivated, 1),
    ];
    expect(
      replies.map(({ refusal, headers }) => refusal ?? (headers["countersign-replayed"] && "replayed")),
    ).toEqual([
      "token_spent",
      "token_spent",
      keepsReplies ? "replayed" : "already_executed",
      "approval_denied",
      "approval_pending",
      "budget_exceeded",
      "killed",
      "inactive_caller",
    ]);
    expect(world.received).toEqual([]);
  });

  test("honours each grant that was left, once", async () => {
    await as.finance.approve(notes.actions.pending);
    for (let round = 0; round < 2; round++) {
      await execute(notes.actions.pending);
      await present(9002, notes.tokens.unspent);
      await present(9006, notes.tokens.outsideUnspent);
      await refund(as.agent, 6001, { charge: "ch_standing" });
      await refund(as.capped, 40);
    }
    expect(amounts()).toEqual([9001, 9002, 9006, 6001, 40]);
  });

  describe.runIf(keepsReplies)("with what release 0.2.0 added", () => {
    test("replays a kept reply, and keeps a shared budget's count", async () => {
      const again = await refund(as.agent, 7, { headers: { "idempotency-key": "kept" } });
      expect([again.json, again.headers["countersign-replayed"]]).toEqual([{ ok: true }, "true"]);
      expect((await refund(as.alsoPooled, 41)).refusal).toBe("budget_exceeded");
      await refund(as.alsoPooled, 40);
      expect(amounts()).toEqual([40]);
    });

    test("knows a session's context and memory", async () => {
      const close = (id) => as.inSession.send(`/proxy/pay/v1/accounts/${id}`, { method: "DELETE" });
      expect([(await close("a_2")).status, (await close("a_1")).status]).toEqual([403, 200]);
      expect(world.received).toHaveLength(1);
    });

    test("runs a waiting call by itself once it is approved", async () => {
      await as.finance.approve(notes.actions.runsItself);
      await world.later(0);
      await expect.poll(amounts).toEqual([9007]);
    });
  });

  test("sends the request that it held in R2", async () => {
    await execute(notes.actions.large);
    expect(world.received).toEqual([notes.heldBody]);
  });

  test("goes on with a conversation and a console login", async () => {
    const { action_id } = await as.agent.must("POST", `/intake/${notes.intake.id}`, { answer: "ch_intake" });
    await execute(action_id);
    expect(world.received.map((body) => JSON.parse(body))).toEqual([{ charge: "ch_intake", amount: 40 }]);
    const page = await consoleClient(gateway, { cookie: notes.cookie }).get("");
    expect([page.status, page.text]).toEqual([200, expect.stringContaining(as.finance.id)]);
  });

  test("keeps every receipt once retention has pruned the rest", async () => {
    await world.later(40 * DAY);
    await world.later(MINUTE);
    expect((await as.agent.api("GET", `/actions/${notes.actions.executed}`)).status).toBe(404);
    expect((await refund(as.agent, 1)).status).toBe(200);
    await expectEveryReceipt();
  });
});
