import { expect, onTestFinished, test } from "vitest";
import { countersign } from "../../../support/cli.ts";
import { signIn } from "../../../support/passkey.ts";
import { paymentsPolicy, refund, usePayments } from "../../../support/payments.ts";
import { startUpstream } from "../../../support/upstream.ts";

const world = usePayments();
const CLOSES =
  "  - { id: closes, operations: [pay.close], decision: REQUIRE_APPROVAL, approvers: { role: finance } }";
const policyWith = (rules = "", more = "") =>
  paymentsPolicy(world.upstream.url, { rules: `${CLOSES}\n${rules}`, more });
const run = (command, input, ...flags) =>
  countersign(["policy", command, "-", ...flags], { ...world, input });
const messages = (remarks) => remarks.map(({ message }) => message);

const TYPOS = `  - { id: typo, operations: [pay.files], roles: [suport], decision: BLOCK }
  - { id: signed, operations: [pay.charge], agents: [nobody], decision: REQUIRE_APPROVAL, approvers: { role: finanse } }`;
const WARNINGS = [
  expect.stringMatching(/No agent has the role "suport".*"support"/),
  expect.stringMatching(/There is no agent "nobody"\.( The nearest is ".+"\.)?$/),
  expect.stringMatching(/No person has the role "finanse".*"finance"/),
];

/** Stands in front of the gateway, and answers the list of principals by itself. */
async function listing(answer) {
  const front = await startUpstream(async ({ url, method, text }, response) => {
    const own = url.startsWith("/gate/v1/principals") && answer(new URL(url, front.url).searchParams);
    if (own) return response.writeHead(own.status ?? 200, own.headers).end(JSON.stringify(own.json));
    const reply = await world.gateway.admin.send(url, { method, body: text || undefined });
    response.writeHead(reply.status).end(reply.text);
  });
  onTestFinished(front.close);
  return (...args) =>
    countersign([...args, "--json"], { gateway: front, as: world.gateway.admin, input: policyWith(TYPOS) });
}

test("diff, apply and doctor warn of names that nobody has, with the nearest, and do not fail", async () => {
  for (const command of ["diff", "apply"]) {
    const { code, stderr } = await run(command, policyWith(TYPOS));
    expect([code, stderr]).toEqual([0, expect.stringMatching(/warning: line \d+.*"suport".*"support"/)]);
    expect(messages((await run(command, policyWith(TYPOS), "--json")).json.warnings)).toEqual(WARNINGS);
  }
  const { code, json } = await countersign(["doctor", "--json"], world);
  const warned = json.findings.filter(({ status }) => status !== "ok");
  expect([code, warned.map(({ detail }) => detail)]).toEqual([0, WARNINGS]);
  expect((await run("apply", policyWith(), "--json")).json.warnings).toEqual([]);
});

test("doctor gives them to security too, who may read the policy", async () => {
  await world.gateway.setPolicy(policyWith(TYPOS));
  const as = await world.gateway.person(["security"]);
  const { code, json } = await countersign(["doctor", "--json"], { ...world, as });
  const warned = json.findings.filter(({ status }) => status !== "ok");
  expect([code, warned.map(({ detail }) => detail)]).toEqual([0, WARNINGS]);
});

test("a name on a later page of principals is known", async () => {
  const agent = (id, role) => ({ id, kind: "agent", roles: [role], active: true });
  const cli = await listing((query) => ({
    json: query.has("cursor")
      ? { items: [agent("nobody", "suport"), { ...agent("p", "finance"), kind: "person" }], next: null }
      : { items: [agent("a", "support")], next: "a" },
  }));
  expect(messages((await cli("policy", "diff", "-")).json.warnings)).toEqual([WARNINGS[2]]);
});

test("a policy is applied although the principals cannot be listed", async () => {
  await world.gateway.setPolicy(policyWith());
  const cli = await listing(() => ({
    status: 403,
    headers: { "countersign-refusal": "forbidden" },
    json: { detail: "This is for people.", error: { code: "forbidden" } },
  }));
  expect((await cli("policy", "apply", "-")).json).toMatchObject({ changed: true, warnings: [] });
});

test("approval rules that add up are a note, which --strict lets pass", async () => {
  const text = policyWith(CLOSES.replace("closes", "twice").replace("finance", "finance, count: 2"));
  const NOTE = /note: line \d+.*"closes" and "twice" needs 3 different approvers/;
  expect(await run("check", text, "--strict")).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(NOTE),
  });
  expect((await run("check", text, "--json")).json.notes).toHaveLength(1);
  expect(await run("apply", text)).toMatchObject({ code: 0, stderr: expect.stringMatching(NOTE) });
  expect((await run("apply", text, "--json")).json.notes).toEqual([expect.stringContaining("needs 3")]);
});

test("check refuses an invalid time zone, and warns of an IP address", async () => {
  const night = (zone) =>
    policyWith(
      `  - { id: night, operations: [pay.files], when: 'now.getHours("${zone}") < 6', decision: BLOCK }`,
    );
  expect((await run("check", night("Europe/Paris"), "--strict")).code).toBe(0);
  expect(await run("check", night("Europe/Pariss"))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('"Europe/Pariss" is not a time zone'),
  });
  expect(await run("check", policyWith().replace(world.upstream.url, "https://192.0.2.1"))).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/warning: line 5.*cannot call an IP address such as 192.0.2.1/),
  });
});

test("diff, apply and the console say what becomes of a budget's spending", async () => {
  const budget = (per) =>
    policyWith("", `budgets: [{ id: cap, operations: [pay.refund], calls: 9, per: ${per} }]`);
  await world.gateway.setPolicy(budget("1h"));
  const NOTE = "earlier spends will not count for";
  expect((await run("diff", budget("24h"), "--json")).json.notes).toEqual([expect.stringContaining(NOTE)]);
  expect((await run("diff", budget("24h"))).stdout).toContain(NOTE);
  const { stdout } = await run("apply", budget("24h"));
  expect(stdout).toContain(NOTE);
  const ui = await signIn(world.gateway, await world.gateway.person(["auditor"]));
  expect((await ui.get(`/policy/versions/${/Version (\d+)/.exec(stdout)[1]}`)).text).toContain(NOTE);
});

test("a policy that would get around a kill is refused, with the command that releases it", async () => {
  const { id } = await world.gateway.admin.must("POST", "/kills", {
    scope: "operation:pay.refund",
    reason: "Drill",
  });
  const renamed = policyWith().replaceAll("pay.refund", "pay.repay").replace("  refund:", "  repay:");
  const { code, stderr } = await run("apply", renamed);
  expect([code, stderr]).toEqual([
    1,
    expect.stringMatching(`get around the kill ${id}.*pay.repay.*\\n.*kills release ${id} `),
  ]);
  expect((await run("apply", renamed, "--json")).json.error).toMatchObject({ code: "conflict", kill_id: id });
  expect([(await refund(world.agent, 1)).refusal, world.upstream.received]).toEqual(["killed", []]);
});
