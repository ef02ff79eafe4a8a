import type { Command } from "commander";
import type { PolicyVersion, StoredPolicy } from "../../../kernel/control/policy-versions.ts";
import { CLOCK_LEEWAY } from "../../../kernel/model/time.ts";
import type { HealthCheck, Status } from "../../api/endpoints/status.ts";
import { type Client, connect, type Page } from "../client.ts";
import { Failure } from "../failure.ts";
import { show, table } from "../output.ts";

function clockFinding(now: string): HealthCheck {
  const apart = Math.abs(Date.parse(now) - Date.now());
  return apart < CLOCK_LEEWAY
    ? { check: "clock", status: "ok", detail: "This machine agrees with the gateway." }
    : {
        check: "clock",
        status: "warning",
        detail: `This machine is ${Math.round(apart / 1000)} s off. Tokens that it issues may be refused.`,
      };
}

/** None for a caller who may not read the policy. */
async function nameFindings(client: Client): Promise<HealthCheck[]> {
  try {
    const [active] = (await client.get<Page<PolicyVersion>>("/policy/versions", { limit: 1 })).items;
    if (!active) return [];
    const { text } = await client.get<StoredPolicy>(`/policy/versions/${active.version}`);
    const warnings = await (await import("../policy/names.ts")).nameWarnings(client, text);
    return warnings.map(({ line, message }) => ({
      check: `policy line ${line}`,
      status: "warning",
      detail: message,
    }));
  } catch (error) {
    if (error instanceof Failure) return [];
    throw error;
  }
}

/** Stops at the first step that the later ones depend on. */
async function examine(client: Client): Promise<HealthCheck[]> {
  const findings: HealthCheck[] = [];
  try {
    await client.fetch("/gate/health");
    findings.push({
      check: "gateway",
      status: "ok",
      detail: `${client.url} answers, and has its own secrets.`,
    });
    const status = await client.get<Status>("/status");
    const clock = clockFinding(status.now);
    return [...findings, ...status.findings, ...(await nameFindings(client)), clock];
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return [
      ...findings,
      { check: findings.length === 0 ? "gateway" : "status", status: "failed", detail: error.message },
    ];
  }
}

export function addDoctorCommand(program: Command): void {
  program
    .command("doctor")
    .description("check a running gateway: its state, storage, secrets and clock")
    .action(async () => {
      const findings = await examine(connect());
      const ok = findings.every(({ status }) => status !== "failed");
      show({ ok, findings }, () =>
        table(
          findings,
          {
            CHECK: ({ check }) => check,
            RESULT: ({ status }) => (status === "ok" ? status : status.toUpperCase()),
            DETAIL: ({ detail }) => detail,
          },
          "",
        ),
      );
      if (!ok) process.exitCode = 1;
    });
}
