import { expect, test } from "vitest";
import { backgroundJob } from "../../../src/kernel/runtime/background-job.ts";

// Every wait ends at once, but after whatever has settled already.
const clock = {
  now: () => 0,
  after(_milliseconds, work) {
    const timer = setTimeout(work);
    return () => clearTimeout(timer);
  },
};

test("a job that hangs gives the alarm back, is not started twice, and reports its fault later", async () => {
  const runs = [];
  const job = backgroundJob(() => new Promise((resolve, reject) => runs.push({ resolve, reject })));
  const follower = { sql: {}, clock };
  expect(await Promise.all([job(follower), job(follower)])).toEqual([1000, 1000]);
  expect(runs).toHaveLength(1);
  runs[0].reject(new Error("D1 timed out"));
  await expect(job(follower)).rejects.toThrow("D1 timed out");

  await job(follower);
  runs[1].resolve(null);
  // What it read is old by now, so it must come round once more.
  expect(await job(follower)).toBe(1000);
  const fresh = job(follower);
  runs[2].resolve(null);
  expect(await fresh).toBeNull();
});
