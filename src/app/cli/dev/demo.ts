import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { verifyExport } from "../../../kernel/model/ledger/verify.ts";
import type { ActionRecord } from "../../api/action-record.ts";
import { Client, type Page, Refused } from "../client.ts";
import { Failure } from "../failure.ts";
import { fetchJwks } from "../jwks.ts";
import { output, show } from "../output.ts";
import { type Sample, startSample } from "./sample.ts";

interface Step {
  step: string;
  saw: string;
  /** How many refunds the upstream has made by now. */
  upstream_refunds: number;
}

async function takeTour(sample: Sample): Promise<Step[]> {
  const agent = new Client(sample.url, sample.agentKey);
  const approver = new Client(sample.url, sample.approverKey);
  const steps: Step[] = [];

  function check(step: string, saw: string, expected: string, refunds: number): void {
    const made = sample.refunds.length;
    steps.push({ step, saw, upstream_refunds: made });
    if (!output.json) console.log(`${steps.length}. ${step}\n   → ${saw} (refunds made upstream: ${made})`);
    if (saw.startsWith(expected) && made === refunds) return;
    throw new Failure(`That should have been "${expected}", with ${refunds} refunds made.`, 1, {
      ok: false,
      steps,
    });
  }

  async function refund(amount: number, token?: string): Promise<string> {
    const headers = { "Content-Type": "application/json", ...(token && { "Countersign-Token": token }) };
    try {
      const reply = await agent.fetch("/proxy/pay/v1/refunds", {
        method: "POST",
        headers,
        body: JSON.stringify({ charge: "ch_1", amount }),
      });
      return `${reply.status} ${(await reply.text()).trim()}`;
    } catch (error) {
      if (error instanceof Refused) return error.message;
      throw error;
    }
  }

  check("The agent refunds $12.", await refund(1200), "200", 1);
  check("It tries to refund $90.", await refund(9000), "approval_pending", 1);
  const [waiting] = (await approver.get<Page<ActionRecord>>("/actions", { status: "pending" })).items;
  const path = `/actions/${waiting?.id}`;
  const { status, summary, risk } = await approver.post<ActionRecord>(`${path}/approve`, {
    action_hash: waiting?.action_hash,
  });
  check(
    "Finance approves that action.",
    `${status}: ${summary}, risk ${risk.score} ${risk.level}`,
    "approved",
    1,
  );
  const { token } = await agent.get<ActionRecord>(path);
  check("The agent uses the approval for $95.", await refund(9500, token), "digest_mismatch", 1);
  check("It sends the approved $90.", await refund(9000, token), "200", 2);
  check("It replays the token.", await refund(9000, token), "token_spent", 2);
  await approver.post("/kills", { scope: "all", reason: "Trying the switch." });
  check("Security throws the kill switch, and the agent tries $12.", await refund(1200), "killed", 2);

  const keys = await fetchJwks(approver);
  const ledger = await (await approver.fetch("/gate/v1/ledger/export")).text();
  const verify = async (text: string): Promise<string> => {
    const verdict = await verifyExport(text.split("\n"), keys);
    return verdict.ok
      ? `verified: ${verdict.entries} signed entries`
      : `failed at line ${verdict.line}: ${verdict.problem}`;
  };
  check("An auditor verifies the exported ledger.", await verify(ledger), "verified", 2);
  check(
    "Someone edits one receipt in the export.",
    await verify(ledger.replace('"token_spent"', "null")),
    "failed",
    2,
  );
  return steps;
}

/** The tour, against a gateway of its own on workerd. Each step checks what the upstream really did. */
export async function runDemo(): Promise<void> {
  const dir = mkdtempSync(join(tmpdir(), "countersign-demo-"));
  try {
    const sample = await startSample({ dir, port: 0, vars: {}, onLog: () => {} });
    const steps = await takeTour(sample).finally(sample.stop);
    show({ ok: true, steps }, () => "\nEvery step went as it should.");
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}
