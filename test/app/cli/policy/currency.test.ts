import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { countersign } from "../../../support/cli.ts";
import { temporaryDir } from "../../../support/gateway.ts";

const POLICY = `gateway: acme
upstreams:
  pay:
    url: https://pay.example
    operations: { payout: { match: POST /payouts, amount: body.amount, currency: body.currency } }
rules:
  - { id: known, operations: [pay.payout], when: 'currency == "USD" || body.currency == "eur"', decision: ALLOW }
  - { id: odd, operations: [pay.payout], when: 'currency in ["KWD", "jpy"]', decision: BLOCK }
budgets:
  - { id: daily, operations: [pay.payout], when: currency == "usd", amount: 5000, per: 24h }
`;

test("check warns of a currency in lower case, which no call has", async () => {
  const cwd = temporaryDir();
  onTestFinished(() => rmSync(cwd, { recursive: true }));
  writeFileSync(join(cwd, "policy.yaml"), POLICY);
  const { code, json } = await countersign(["policy", "check", "policy.yaml", "--strict", "--json"], { cwd });
  expect(code).toBe(1);
  expect(json.warnings).toMatchObject([
    { line: 8, message: expect.stringContaining('never "jpy". Write "JPY"') },
    { line: 10, message: expect.stringContaining('never "usd". Write "USD"') },
  ]);
});
