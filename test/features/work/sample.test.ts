import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { callerOf } from "../../support/caller.ts";
import { BIN, countersign } from "../../support/cli.ts";
import { temporaryDir } from "../../support/gateway.ts";
import { claimedRefund, startWork } from "./support.ts";

const dir = temporaryDir();
const inDir = (name) => join(dir, name);
let dev = null;

async function startDev() {
  rmSync(inDir("dev.json"), { force: true });
  dev = spawn(process.execPath, [BIN, "dev", "--dir", dir, "--port", "0"], { stdio: "ignore" });
  await expect.poll(() => existsSync(inDir("dev.json")), { timeout: 60_000 }).toBe(true);
  const { url, agent_key } = JSON.parse(readFileSync(inDir("dev.json"), "utf8"));
  const gateway = { url };
  const agent = callerOf(gateway, { id: "support-bot", key: agent_key });
  return { agent, cli: (...args) => countersign(args, { gateway, as: agent, cwd: dir }) };
}

const runningVerifiers = () =>
  execFileSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" })
    .split("\n")
    .filter((line) => line.includes("verifier run") && line.includes(dir)).length;

async function killDev() {
  if (dev.signalCode === null && dev.exitCode === null)
    await Promise.all([once(dev, "exit"), dev.kill("SIGKILL")]);
}

afterAll(async () => {
  await killDev();
  rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
});

test("the sample verifies work from the CLI, its verifiers end with it, and the attestation checks offline", async () => {
  const { agent, cli } = await startDev();
  const { id, continuity_seed } = (await cli("work", "start", "--json")).json;
  const payload = {
    continuity_seed,
    description: "Refunded one order.",
    claims: [await claimedRefund(agent, "ch_1")],
  };
  writeFileSync(inDir("report.json"), `\ufeff${JSON.stringify(payload, null, 2).replaceAll("\n", "\r\n")}`);
  const submitted = await cli("work", "submit", id, "report.json", "--wait", "45");
  expect(submitted.stdout).toMatch(/Status +verified[\s\S]*by integrity-check[\s\S]*by authenticity-check/);
  const attestation = (await cli("work", "attestation", id)).stdout;
  writeFileSync(inDir("attestation.json"), attestation);
  writeFileSync(inDir("edited.json"), attestation.replaceAll("support-bot", "other-bot"));
  writeFileSync(inDir("keys.json"), (await agent.send("/.well-known/jwks.json")).text);
  expect(runningVerifiers()).toBe(2);
  await killDev();
  await expect.poll(runningVerifiers).toBe(0);

  const verify = (file, ...flags) => cli("work", "verify", file, "--keys", "keys.json", ...flags);
  expect(await verify("attestation.json", "--payload", "report.json")).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("does not show that the work was good"),
  });
  expect(await verify("attestation.json", "--payload", "keys.json")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("not the payload"),
  });
  expect(await verify("edited.json")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("was edited"),
  });
});

test("after a restart on another port the same two verifiers go on, and the record has both works", async () => {
  const { agent, cli } = await startDev();
  const work = await startWork(agent);
  await claimedRefund(agent, "ch_2");
  const { status, attestation } = await work.attest();
  expect(status).toBe("rejected");
  writeFileSync(inDir("rejected.json"), JSON.stringify(attestation));
  expect(await cli("verify", "rejected.json", "--keys", "keys.json")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/is genuine[\s\S]*omitted_call/),
  });
  expect((await cli("work", "record", "support-bot")).stdout).toMatch(
    /Passes +1\nFailures +1 .*authenticity 1.*\nDistinct verifiers +2/,
  );
});
