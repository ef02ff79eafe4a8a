import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { countersign } from "../../support/cli.ts";
import { createIssuer } from "../../support/issuer.ts";
import { paymentsPolicy, refund, refundRequest } from "../../support/payments.ts";
import { useStorage } from "./support/storage.ts";

const issuer = await createIssuer();
const world = useStorage((url) => paymentsPolicy(url, { more: `issuers: [${issuer.entry}]` }));
const withToken = (token) => ({ headers: { "countersign-token": token } });
const REFUSED = {
  status: 503,
  refusal: "unavailable",
  text: expect.stringContaining("restored from a backup"),
};

/** The folder with the SQLite files of one class of Durable Object. */
function folderOf(className) {
  const state = join(world.gateway.dir, "state");
  return join(
    state,
    readdirSync(state, { recursive: true }).find((path) => path.endsWith(`-${className}`)),
  );
}
const backupOf = (className) => join(world.gateway.dir, `backup-${className}`);
const backUp = (className) =>
  world.gateway.restart({
    meanwhile() {
      rmSync(backupOf(className), { recursive: true, force: true });
      cpSync(folderOf(className), backupOf(className), { recursive: true });
    },
  });
const restore = (className, { isEmptied = false } = {}) =>
  world.gateway.restart({
    meanwhile() {
      const folder = folderOf(className);
      rmSync(folder, { recursive: true });
      if (!isEmptied) cpSync(backupOf(className), folder, { recursive: true });
    },
  });
const recover = (as = world.gateway.admin) => as.api("POST", "/ledger/recover", { reason: "A drill." });
const restored = async () => (await world.status()).restores.map(({ ledger }) => ledger);
const witness = (...flags) =>
  countersign(["witness", "--keys", "keys.json", "--json", ...flags], { ...world, cwd: world.gateway.dir });

test("lost checkpoint messages and a crash are not taken for a restore", async () => {
  const { gateway, agent } = world;
  for (const when of ["before", "after"]) {
    await refund(agent, 100);
    await gateway.setFaults({ object: "control", operation: "recordCheckpoint", when });
    await refund(agent, 100);
    expect((await gateway.admin.api("GET", "/ledger/checkpoints")).refusal).toBe("unavailable");
    await gateway.setFaults();
  }
  await gateway.restart();
  expect((await refund(agent, 100)).status).toBe(200);
  await expect.poll(world.shard).toMatchObject({ entries: 5, checkpointed: 5 });
  expect(await restored()).toEqual([]);
  expect((await recover()).json).toEqual({ recovered: [] });
});

test("a restored shard refuses until it is recovered, no spent grant runs again, and a witness sees it", async () => {
  const { gateway, agent, upstream } = world;
  const { token } = await world.approvedRefund();
  const outside = await issuer.sign(agent.id, refundRequest(9001));
  const spend = async () => [
    await refund(agent, 9000, withToken(token)),
    await refund(agent, 9001, withToken(outside)),
  ];
  await backUp("Shard");
  expect(await spend()).toMatchObject([{ status: 200 }, { status: 200 }]);
  writeFileSync(join(gateway.dir, "keys.json"), JSON.stringify(await gateway.jwks()));
  expect((await witness()).code).toBe(0);

  await restore("Shard");
  expect(await spend()).toMatchObject([REFUSED, REFUSED]);
  expect(await agent.api("POST", "/actions", { request: refundRequest(1) })).toMatchObject(REFUSED);
  const [status, alarm] = await Promise.all([countersign(["ledger", "status"], world), witness()]);
  expect(status).toMatchObject({ code: 1, stderr: expect.stringContaining("RESTORED: acme/shard-0") });
  expect([alarm.code, alarm.json.findings]).toMatchObject([
    1,
    [{ kind: "rollback", ledger: "acme/shard-0" }],
  ]);

  expect((await recover(world.finance)).refusal).toBe("forbidden");
  const recovered = await countersign(["ledger", "recover", "-m", "A drill.", "--json"], world);
  expect(recovered.json).toEqual({ recovered: ["acme/shard-0"] });
  expect(await spend()).toMatchObject([{ refusal: "token_void" }, { refusal: "token_void" }]);
  expect((await refund(agent, 100)).status).toBe(200);
  expect(upstream.received.map(({ text }) => JSON.parse(text).amount)).toEqual([9000, 9001, 100]);

  const { receipts } = await gateway.ledger();
  const lost = alarm.json.findings[0].earlier;
  expect(receipts.filter(({ operation }) => operation.startsWith("gate.restore"))).toMatchObject([
    { operation: "gate.restore.detect", details: { home: 0, lost_checkpoint: lost } },
    { operation: "gate.restore.recover", requester: "admin", details: { lost_checkpoints: [lost] } },
    { operation: "gate.restore.recover", refusal: "forbidden" },
  ]);
  const { entries, checkpointed } = await world.shard();
  expect([checkpointed, await restored()]).toEqual([entries, []]);
  const accept = ["witness", "--keys", "keys.json", "--accept", "acme/shard-0"];
  expect(await countersign(accept, { ...world, cwd: gateway.dir })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("apart from the accepted change to acme/shard-0"),
  });
  expect(JSON.parse(readFileSync(join(gateway.dir, "witness.json"))).accepted).toHaveLength(1);
});

test("a report or a checkpoint from before the recovery that arrives after it changes nothing", async () => {
  const record = () => world.gateway.runSql("control", "SELECT doc FROM shard_checkpoints");
  const before = await record();
  const { size, checkpoint } = JSON.parse(before[0].doc);
  await world.r2("askControl", "reportRestore", { shard: 0, generation: 0, size: 0 });
  await world.r2("askControl", "recordCheckpoint", {
    shard: 0,
    after: { generation: 0, size },
    checkpoint,
    head: null,
    proof: [],
  });
  expect([await record(), await restored()]).toEqual([before, []]);
});

test("Control does not record a checkpoint that does not extend the one before", async () => {
  const { checkpointed } = await world.shard();
  await world.sql("UPDATE entries SET hash = 'sha256:edited' WHERE position = 1");
  await refund(world.agent, 100);
  await expect.poll(restored).toEqual(["acme/shard-0"]);
  const [{ doc }] = await world.gateway.runSql("control", "SELECT doc FROM shard_checkpoints");
  expect(JSON.parse(doc).size).toBe(checkpointed);
  expect(await refund(world.agent, 100)).toMatchObject(REFUSED);
  await recover();
  await world.gateway.admin.must("GET", "/ledger/checkpoints");
  expect(await restored()).toEqual([]);
});

test("an emptied shard does not silently begin a new ledger", async () => {
  await restore("Shard", { isEmptied: true });
  expect(await refund(world.agent, 100)).toMatchObject(REFUSED);
  expect(world.upstream.received).toEqual([]);
  await recover();
  expect((await refund(world.agent, 100)).status).toBe(200);
});

test("a restored Control is found out by a shard, even after it has made as many other changes", async () => {
  const { gateway, agent } = world;
  await backUp("Control");
  await gateway.admin.must("POST", "/kills", { scope: "all", reason: "Will be lost." });
  expect((await refund(agent, 100)).refusal).toBe("killed");
  await world.r2("delete", "anchor/control.json");
  await restore("Control");
  await gateway.person();
  expect(await refund(agent, 100)).toMatchObject(REFUSED);
  expect(await restored()).toEqual(["acme/control"]);

  // The lost kill is made again before calls resume.
  const kill = await gateway.admin.must("POST", "/kills", { scope: "all", reason: "Made again." });
  await recover();
  expect((await refund(agent, 100)).refusal).toBe("killed");
  await gateway.admin.must("POST", `/kills/${kill.id}/release`, { reason: "Done." });
  expect((await refund(await gateway.agent(), 100)).status).toBe(200);
  expect(world.upstream.received).toHaveLength(1);
});

test("a restored Control is found out by its anchor in R2, when no shard heard of the lost change", async () => {
  const { gateway, agent } = world;
  await gateway.setFaults({ object: "shard", when: "before" });
  await gateway.admin.must("DELETE", `/principals/${agent.id}`);
  await gateway.runAlarm("control");
  const { size } = JSON.parse((await world.r2("objects", "anchor/"))["anchor/control.json"]);
  await restore("Control");
  await gateway.admin.must("GET", "/kills");
  const detections = () =>
    gateway.runSql(
      "control",
      "SELECT receipt ->> '$.details.lost.size' AS size FROM entries WHERE receipt LIKE '%restore.detect%'",
    );
  await expect.poll(async () => (await detections()).at(-1)).toEqual({ size });
  expect(await restored()).toEqual(["acme/control"]);
  await recover();
  expect((await refund(await gateway.agent(), 100)).status).toBe(200);
});

test("an emptied Control refuses calls too", async () => {
  await restore("Control", { isEmptied: true });
  await world.gateway.setPolicy(paymentsPolicy(world.upstream.url));
  expect(await refund(await world.gateway.agent(), 100)).toMatchObject(REFUSED);
  expect(world.upstream.received).toEqual([]);
});
