import { spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { LocalGateway } from "../../../app/cli/dev/local-gateway.ts";
import { endWithThisProcess } from "../../../app/cli/dev/watchdog.ts";
import { PACKAGE_ROOT } from "../../../app/cli/files.ts";
import { registerVerifier } from "../../../app/cli/verifier-file.ts";
import { errorMessage } from "../../../kernel/model/text.ts";
import type { VerifierPhase } from "../model/verdict.ts";

const VERIFIERS: Record<VerifierPhase, string> = { 1: "integrity-check", 2: "authenticity-check" };

async function startVerifier(
  { admin, url, runtime }: LocalGateway,
  dir: string,
  phase: VerifierPhase,
): Promise<void> {
  const id = VERIFIERS[phase];
  const keyFile = join(dir, `${id}.json`);
  if (!existsSync(keyFile)) {
    const unused = { model: "none", provider: "none", prompt: "none", retrieval_sources: "none" };
    const dimensions = { ...unused, tools: id, operator: `sample operator ${phase}` };
    await registerVerifier(admin, { id, roles: [], dimensions }, keyFile);
  }
  const command = ["verifier", "run", "--phase", String(phase), "--key-file", keyFile];
  // It gets none of the upstreams' secrets, and the current URL: the port may have changed since it was registered.
  const child = spawn(process.execPath, [join(PACKAGE_ROOT, "bin", "countersign.js"), ...command], {
    env: { PATH: process.env.PATH, COUNTERSIGN_URL: url },
    stdio: ["ignore", "ignore", "inherit"],
  });
  endWithThisProcess(child);
  runtime.workerd?.once("exit", () => child.kill("SIGKILL"));
}

/** Starts the sample's verifiers, and does not wait for them. Returns what `countersign dev` prints about them. */
export async function startSampleVerifiers(sample: LocalGateway, dir: string): Promise<string[]> {
  const started = await Promise.allSettled([startVerifier(sample, dir, 1), startVerifier(sample, dir, 2)]);
  const faults = started.flatMap((one) =>
    one.status === "rejected"
      ? `A sample verifier is NOT running, so work stays pending. ${errorMessage(one.reason)}`
      : [],
  );
  return faults.length > 0
    ? faults
    : [`${VERIFIERS[1]} and ${VERIFIERS[2]} are verifying agents' reports of their work: see docs/work.md.`];
}
