import { expect, test } from "vitest";
import { MINUTE } from "../../../src/kernel/model/time.ts";
import { signIn } from "../../support/passkey.ts";
import { usePayments } from "../../support/payments.ts";

const world = usePayments();

test.each(["person", "verifier"])("a %s's key shows its last use, though it only reads", async (kind) => {
  const { gateway } = world;
  const holder = await gateway.register({ kind, roles: [] });
  await gateway.admin.must("POST", `/principals/${holder.id}/keys`, {});
  const admin = await signIn(gateway, gateway.admin);
  async function lastCalls() {
    const { text } = await admin.get(`/principals/${holder.id}`);
    return [...text.matchAll(/data-label="Last call"[^>]*>(.*?)<\/td>/gs)].map(([, cell]) =>
      cell.replace(/<[^>]*>/g, ""),
    );
  }
  expect(await lastCalls()).toEqual(["none recorded", "none recorded"]);

  for (let use = 0; use < 2; use++) {
    await holder.api("GET", "/kills");
    await expect.poll(lastCalls, { timeout: 30_000 }).toEqual(["just now", "none recorded"]);
    await gateway.advanceClock(10 * MINUTE);
    expect(await lastCalls()).toEqual([expect.stringMatching(/^10 min.* ago$/), "none recorded"]);
  }
});
