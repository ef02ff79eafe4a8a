import { expect, test } from "vitest";
import { simulate } from "./simulate.ts";

test("promises 1 to 5 hold over 1,000 seeds of faults", { timeout: 1_200_000 }, async () => {
  const { counts, failures } = await simulate({ seeds: 1000, threads: 2 });
  expect(failures).toEqual([]);
  expect(counts.seeds).toBe(1000);
  for (const [name, count] of Object.entries(counts)) expect(count, name).toBeGreaterThan(500);
});

test("a seed gives the same run every time, whatever ran before it", async () => {
  expect(await simulate({ seeds: 20 })).toEqual(await simulate({ seeds: 20, threads: 2 }));
});

test.concurrent.each([
  ["lease-wait", "stoppable"],
  ["lease-expiry", "stoppable"],
  ["nonce-check", "at most once"],
  ["use-count", "at most once"],
  ["overdue-receipts", "recorded"],
])("without its %s, the gate is caught breaking '%s'", { timeout: 1_200_000 }, async (mutation, promise) => {
  const { failures } = await simulate({ seeds: 1000, mutation });
  expect(failures[0]?.problem).toMatch(new RegExp(`^${promise}:`));
});
