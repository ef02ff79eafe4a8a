import { beforeAll, expect, test } from "vitest";
import { callerOf } from "../../support/caller.ts";
import { refund } from "../../support/payments-policy.ts";
import { buttonNamed, comesToSay, go, moneyPolicy, textIn, useConsole } from "./world.ts";

const world = useConsole(["admin"]);
const quorumPolicy = () => moneyPolicy(world.upstream.url, { more: "admin_quorum: 2" });
let second = null;
let guards = null;

beforeAll(async () => {
  second = await world.pageOf(["admin"]);
  guards = [await world.gateway.person(["security"]), await world.gateway.person(["security"])];
});

async function agree() {
  await second.open("/changes");
  await go(second, "Agree");
}

test("whoever asked for a person, a key or a link collects it once a second admin agrees", async () => {
  const { page, gateway } = world;
  await gateway.setPolicy(quorumPolicy());
  const collected = async () => {
    expect(await textIn(page, "#notice")).toBe("Not made yet: it needs 1 more admin.");
    await agree();
    expect(await buttonNamed(second, "Collect the result").count()).toBe(0);
    await buttonNamed(page, "Collect the result").waitFor();
    expect(await textIn(page, "#notice")).toBe("");
    await go(page, "Collect the result");
    return page.locator("#secret").innerText();
  };
  const works = async (key) => (await callerOf(gateway, { key }).api("GET", "/actions")).status;

  await page.open("/register/person");
  await page.locator("[name=id]").fill("newcomer");
  await go(page, "Register");
  expect(await works(await collected())).toBe(200);
  await comesToSay(second, "No change is waiting.");
  expect(await textIn(second, "#notice")).toBe("");

  await go(page, "Done", "link");
  await page.getByText("Issue another key").click();
  await go(page, "Issue the key");
  expect(await works(await collected())).toBe(200);

  await go(page, "Done", "link");
  await go(page, "Make an enrolment link");
  expect(await collected()).toContain("/enrol#");
});

test("a release that waits shows on its kill, and two people in security are not a quorum", async () => {
  const { page, agent } = world;
  const { id } = await guards[0].must("POST", "/kills", { scope: `agent:${agent.id}`, reason: "Drill" });
  for (const guard of guards) await guard.api("POST", `/kills/${id}/release`, { reason: "All clear" });
  for (const path of ["/changes", "/kill"]) {
    await page.open(path);
    expect(await textIn(page)).toContain("Needs 1 more admin");
  }
  expect(await textIn(page, `#${id}`)).toContain(`Release asked for by ${guards[0].id}, ${guards[1].id}.`);
  expect((await refund(agent, 1)).refusal).toBe("killed");
  await go(page, "Agree");
  await refund(agent, 2);
  expect(world.sent()).toEqual([2]);
});

test("a policy's author is whoever asked for it, not whoever agreed last", async () => {
  const { page, gateway } = world;
  await expect(gateway.setPolicy(`${quorumPolicy()}# Revised.\n`)).rejects.toThrow("approval_pending");
  await page.open("/changes");
  await go(page, "See its diff and replay", "link");
  await go(page, "Agree");
  await page.open("/policy");
  expect(await textIn(page, "tbody tr:first-child")).toMatch(/^Version 3 Active .* UTC admin sha256/);
});
