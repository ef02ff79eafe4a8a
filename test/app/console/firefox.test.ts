import { afterAll, beforeAll, expect, test } from "vitest";
import { indexed, settled } from "../../features/activity/support.ts";
import { callerOf } from "../../support/caller.ts";
import { launchFirefox } from "../../support/firefox.ts";
import { consoleOrigin, enrolmentLink } from "../../support/passkey.ts";
import { refund, usePayments } from "../../support/payments.ts";
import { consolePolicy, waitingRefund } from "./fixtures.ts";

const world = usePayments(consolePolicy);
let page = null;

const open = (path) => page.goto(`${consoleOrigin(world.gateway)}/gate/console${path}`);
const comesToSay = (text, selector) => expect.poll(() => page.text(selector)).toContain(text);
const amounts = () => world.upstream.received.map(({ text }) => JSON.parse(text).amount);

// Firefox may have to be installed first.
beforeAll(async () => {
  page = await launchFirefox();
  await page.goto(await enrolmentLink(world.gateway, await world.gateway.person(["finance", "admin"])));
  await page.go("Create a passkey");
}, 600_000);
afterAll(() => page?.close());

test("a person signs in from an approval link, approves with a passkey, and sees the call succeed", async () => {
  const { approval_url } = await waitingRefund(world.agent, 100, { charge: "ch_vip" });
  await page.go("Sign out");
  await page.goto(approval_url);
  await page.go("Sign in with a passkey");
  await page.go("Approve with passkey");
  await refund(world.agent, 100, { charge: "ch_vip" });
  await comesToSay("The call was sent and succeeded.");
  expect(amounts()).toEqual([100]);
});

test("the inbox keeps its ticks as it refreshes, and a batch is denied with a comment", async () => {
  const first = await waitingRefund(world.agent, 6000);
  await open("");
  await page.click(`#pick-${first.id}`);
  await page.click(`#pick-${(await waitingRefund(world.agent, 7000)).id}`);
  await page.go("Review 2 selected");
  await page.type("[name=comment]", "Not these");
  await page.go("Deny all 2");
  expect(await page.text("h1")).toBe("You denied 2 actions.");
  expect([(await refund(world.agent, 6000)).text, amounts()]).toEqual([
    expect.stringContaining("Not these"),
    [],
  ]);
});

test("one agent is stopped and released, and a refresh keeps the focus and what was typed", async () => {
  const { agent, gateway } = world;
  await open("/kill");
  await page.click(`option[value="agent:${agent.id}"]`);
  await comesToSay(`calls by ${agent.id}`, "#preview");
  await page.go("Stop these calls now");
  expect([(await refund(agent, 1)).refusal, (await refund(await gateway.agent(), 2)).status]).toEqual([
    "killed",
    200,
  ]);
  await page.type(".release input", "False alarm");
  await gateway.admin.must("POST", "/kills", { scope: "operation:pay.upload", reason: "Drill" });
  await comesToSay("Stopped: calls to pay.upload", "#active-kills");
  expect(await page.run("return document.activeElement.value")).toBe("False alarm");
  await page.click(".release:focus-within button");
  await comesToSay("The kill is released.");
  await refund(agent, 3);
  expect(amounts()).toEqual([2, 3]);
});

test("a refused form comes back as typed, and then gives a key that works", async () => {
  await open("/register/agent");
  await page.type("[name=id]", "new-bot");
  await page.type("[name=roles]", "tester");
  await page.go("Register");
  expect(await page.text(".field-error")).toContain('has the role "tester"');
  await page.click("[name=new_roles]");
  await page.go("Register");
  await refund(callerOf(world.gateway, { key: await page.text("#secret") }), 4);
  expect([await page.text("h1"), amounts()]).toEqual(["The key of new-bot", [4]]);
});

test("the overview leads to its calls, and a search to a checked receipt", async () => {
  await settled(world.agent, refund(world.agent, 5, { charge: "ch_sought" }));
  await indexed(world.gateway);
  await open("/overview");
  await page.click(".chart-totals .allowed a");
  await comesToSay("Refund on ch_sought", "tbody");
  await open("/activity");
  await page.type("[name=target]", "ch_sought");
  await page.go("Search");
  await page.go("pay.refund");
  expect(await page.text()).toMatch(/Refund on ch_sought.*Inclusion proof Checked/);
});
