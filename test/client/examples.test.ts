import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";

// They import the package by its name, which leads to dist/. `npm test` builds that first.
test("the examples run as their users would run them", async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [
    join(import.meta.dirname, "../../examples/run.js"),
  ]);
  const lines = stdout
    .split("\n")
    .flatMap((line) => (line.startsWith("  ") ? line.trim().replace(/http\S+/, "URL") : []));
  expect(lines).toEqual([
    "Refunded 500, approved by the policy.",
    "Waiting for approval: URL",
    "Refunded 9000, approved by finance-lead.",
    "NOT EXECUTED: No rule allows stripe.customers.del for this agent.",
    "Waiting for approval: URL",
    "reports.write succeeded.",
    "The file holds: ch_1,9000",
    "403 This service takes calls only through its gateway.",
  ]);
});
