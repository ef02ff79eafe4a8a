import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { checkProof } from "../../../src/kernel/model/ledger/proof.ts";
import { verifyExport } from "../../../src/kernel/model/ledger/verify.ts";
import { trustKeys } from "../../../src/kernel/model/token/signing.ts";
import { countersign } from "../../support/cli.ts";
import { refund, usePayments } from "../../support/payments.ts";

const world = usePayments();
const run = (...args) => countersign(args, { gateway: world.gateway, cwd: world.gateway.dir });
const read = (name) => readFileSync(join(world.gateway.dir, name), "utf8");
const write = (name, text) => writeFileSync(join(world.gateway.dir, name), text);
const keys = async () => trustKeys(await world.gateway.jwks());
const parsed = (text) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

test("a plain export has entries and one last manifest, and nothing else", async () => {
  await refund(world.agent, 100);
  const kinds = parsed((await world.gateway.ledger()).text).map((line) => Object.keys(line).join());
  expect([...new Set(kinds.slice(0, -1)), kinds.at(-1)]).toEqual(["entry,receipt", "manifest"]);
});

test("a proof verifies offline however it was saved, and a later export has grown from it", async () => {
  const { receiptId } = await refund(world.agent, 100, { charge: "ch_proved" });
  write("keys.json", JSON.stringify(await world.gateway.jwks()));
  expect((await run("prove", receiptId)).code).toBe(0);
  const proof = read(`${receiptId}.tlog-proof`);
  expect(proof.length).toBeLessThan(5000);
  write("mailed", `\uFEFF${proof.replaceAll("\n", "\r\n\r\n")}`);
  await refund(world.agent, 101);
  write("later", (await world.gateway.ledger()).text);
  const [alone, grown] = await Promise.all([
    countersign(["verify", "mailed", "--keys", "keys.json", "--json"], { cwd: world.gateway.dir }),
    run("verify", "later", "--keys", "keys.json", "--since", "mailed"),
  ]);
  expect(alone.json).toMatchObject({ ok: true, receipt: { id: receiptId }, action: { target: "ch_proved" } });
  expect(grown).toMatchObject({ code: 0, stdout: expect.stringContaining("History has only grown") });
});

test("a proof fails when any of its parts is changed, and is its own agent's to ask for", async () => {
  await refund(world.agent, 100);
  const { receiptId } = await refund(world.agent, 4321);
  const path = `/receipts/${receiptId}/proof`;
  const lines = (await world.agent.api("GET", path)).text.split("\n");
  const trusted = await keys();
  const extra = (from, to) => lines.with(1, `extra ${btoa(atob(lines[1].slice(6)).replace(from, to))}`);
  const origin = lines.indexOf("") + 1;
  const changes = [
    [extra('"succeeded"', '"failed"'), /receipt was edited/],
    [extra('"amount":4321', '"amount":4322'), /action does not match/],
    [lines.with(2, "index 0"), /does not lead/],
    [lines.with(3, lines[origin + 2]), /does not lead/],
    [lines.with(origin + 1, "99"), /not signed by a trusted key/],
    [lines.slice(0, origin), /without a signed checkpoint/],
  ];
  for (const [changed, problem] of changes) expect(() => checkProof(changed, trusted)).toThrow(problem);
  const bare = await world.agent.api("GET", `${path}?action=false`);
  expect(checkProof(bare.text.split("\n"), trusted)).toMatchObject({ action: null });
  expect((await (await world.gateway.agent()).api("GET", path)).refusal).toBe("not_found");
});

test("an export carries the actions and policies that its receipts refer to, and verify checks them", async () => {
  const body = '{"charge":"ch_\u2028","amount":7,"id":9007199254740995}';
  await world.agent.send("/proxy/pay/v1/refunds", { body, headers: { "content-type": "application/json" } });
  expect(
    (await run("ledger", "export", "--actions", "--policies", "--since", "2020-01-01", "-o", "full")).code,
  ).toBe(0);
  expect(read("full")).toContain("9007199254740995");
  const lines = read("full").split("\n");
  const problemOf = async (changed) => (await verifyExport(changed, await keys())).problem;
  const edit = (from, to) => lines.map((line) => line.replace(from, to));
  expect(await verifyExport(lines, await keys())).toMatchObject({ ok: true, policies: 1, actions: 6 });
  expect(await problemOf(edit("9007199254740995", "9007199254740996"))).toMatch(/action does not match/);
  expect(await problemOf(edit("amount > 5000", "amount > 9000"))).toMatch(/policy was edited/);
  expect(await problemOf(lines.filter((line) => !line.includes("9007199254740995")))).toMatch(
    /lists 6 actions/,
  );
  expect(await problemOf(lines.filter((line) => !line.startsWith('{"policy"')))).toMatch(/lists 1 policies/);
});

test.each([
  "/ledger/export?since=01/02/2026",
  "/ledger/export?since=2026-01-01T09:00:00",
  "/ledger/export?since=2026-02-01&until=2026-01-01",
  "/ledger/entries?cursor=soon",
  "/ledger/consistency?ledger=acme/control&from=2&to=1",
])("%s is a bad request", async (path) => {
  expect((await world.gateway.admin.api("GET", path)).refusal).toBe("bad_request");
});

test("the ledgers are for admins and auditors, and a cursor past their end is a conflict", async () => {
  const auditor = await world.gateway.person(["auditor"]);
  for (const path of [
    "export",
    "entries",
    "checkpoints",
    "status",
    "consistency?ledger=acme/control&from=1&to=2",
  ]) {
    const ask = async (caller) => (await caller.api("GET", `/ledger/${path}`)).status;
    expect([await ask(auditor), await ask(world.finance), await ask(world.agent)]).toEqual([200, 403, 403]);
  }
  expect((await auditor.api("GET", "/ledger/entries?cursor=c-9999")).refusal).toBe("conflict");
});

test("CSV starts no cell with a formula, and OCSF tells allowed, waiting, approved and blocked apart", async () => {
  const since = new Date().toISOString();
  for (const charge of ["=1+1", '@SUM(A1),"x"\n-2', "a;=1+1"]) await refund(world.agent, 100, { charge });
  const { json } = await refund(world.agent, 9000);
  await world.finance.approve(json.error.action_id);
  await refund(world.agent, 9000);
  await world.agent.send("/proxy/pay/v1/accounts/7", { method: "DELETE" });
  const exportAs = (format) => run("ledger", "export", "--actions", "--since", since, "--format", format);
  const [csv, ocsf] = await Promise.all([exportAs("csv"), exportAs("ocsf")]);

  const rows = csv.stdout.split("\r\n");
  expect(rows[0]).toMatch(/^\uFEFFrecorded_at,id,requester,operation,.*,target,ledger,index$/);
  for (const cell of [",'=1+1,", `,"'@SUM(A1),""x""<U+000A>-2",`, ",a;'=1+1,"])
    expect(csv.stdout).toContain(cell);
  expect(rows).toHaveLength(parsed(ocsf.stdout).length + 2);

  const events = parsed(ocsf.stdout).filter(({ actor }) => actor.user.uid === world.agent.id);
  const outcomes = events.map((event) => [
    event.type_uid,
    event.action_id,
    event.disposition_id,
    event.status_id,
  ]);
  expect(outcomes.slice(2).sort()).toEqual([
    [600304, 2, 2, 2],
    [600399, 1, 1, 1],
    [600399, 1, 8, 1],
    [600399, 2, 14, 2],
  ]);
  expect(events[0]).toMatchObject({
    class_uid: 6003,
    api: { operation: "pay.refund" },
    resources: [{ uid: "=1+1" }],
  });
});

test("an export that breaks off exits 1, and leaves the earlier file as it was", async () => {
  write("kept", "earlier evidence");
  await refund(world.agent, 100);
  await world.gateway.setFaults({ object: "shard", operation: "signedRows", when: "before" });
  const { code, stderr } = await run("ledger", "export", "-o", "kept");
  expect([code, stderr]).toEqual([1, expect.stringContaining("export failed")]);
  expect(read("kept")).toBe("earlier evidence");
});

test("tail goes on from its cursor file, with nothing missed or repeated", async () => {
  const tail = () => run("ledger", "tail", "--once", "--cursor-file", "cursor.json", "--json");
  expect(await tail()).toMatchObject({ code: 0, stdout: "" });
  const ids = [];
  for (const amount of [1, 2])
    ids.push((await world.agent.receipt((await refund(world.agent, amount)).receiptId)).id);
  expect(parsed((await tail()).stdout).map(({ receipt }) => receipt.id)).toEqual(ids);
  const { cursor } = JSON.parse(read("cursor.json"));
  expect(await world.gateway.admin.must("GET", `/ledger/entries?cursor=${cursor}`)).toEqual({
    items: [],
    next: cursor,
  });
});
