import { expect, onTestFinished, test } from "vitest";
import { review } from "../../../src/features/review/model/review.ts";
import { accessibilityProblems, launchBrowser, PHONE, signedInPage } from "../../support/browser.ts";
import { signIn } from "../../support/passkey.ts";
import { useReviews } from "./world.ts";

const world = useReviews();

test("the approval page shows the review, with a refutation in the open and as text", async () => {
  const action = await world.propose("ch_reviewed", 100);
  await (await world.verifier()).say(action, "supports");
  await (await world.verifier()).say(action, "refutes", {
    statement: "<script>x</script> Refunded\u202e twice.",
  });
  const browser = await launchBrowser();
  onTestFinished(() => browser.close());
  const page = await signedInPage(browser, world.gateway, await world.gateway.person(["finance"]), {
    viewport: PHONE,
  });
  await page.open(`/actions/${action.id}`);
  const panel = page.locator("section", { has: page.getByRole("heading", { name: "Review", exact: true }) });
  const shown = await panel.innerText();
  expect(shown).toContain("Blocked");
  expect(shown).toContain("Independent reviewers in support: 1. The policy asks for 2.");
  expect(shown).toContain("<script>x</script> Refunded<U+202E> twice.");
  expect([await accessibilityProblems(page), page.problems]).toEqual([[], []]);
});

test("the packet that the page offers is a signed one", async () => {
  const { id } = await world.propose("ch_1");
  const ui = await signIn(world.gateway, await world.gateway.person(["finance"]));
  const { json } = await ui.get(`/actions/${id}/packet`);
  expect(review(json, await world.keys()).result).toBe("ELIGIBLE_FOR_HUMAN_DECISION");
});

test("an action too large for a packet still shows its refutations, and can be approved", async () => {
  const body = JSON.stringify({ charge: "ch_1", amount: 9000, note: "x".repeat(2_200_000) });
  const request = {
    upstream: "pay",
    method: "POST",
    path: "/v1/refunds",
    headers: { "content-type": "application/json" },
    body,
  };
  const action = await world.agent.must("POST", "/actions", { request });
  await (await world.verifier()).say(action, "refutes", { statement: "Far too long." });
  const ui = await signIn(world.gateway, await world.gateway.person(["finance"]));
  expect((await world.finance.api("GET", `/actions/${action.id}/packet`)).refusal).toBe("too_large");
  expect((await ui.get(`/actions/${action.id}`)).text).toContain("Far too long.");
  expect((await world.finance.approve(action.id)).json.status).toBe("approved");
});
