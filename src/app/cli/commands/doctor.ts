import type { Command } from "commander";
import { CLOCK_LEEWAY } from "../../../kernel/model/time.ts";
import type { HealthCheck, Status } from "../../api/endpoints/status.ts";
import { type Client, connect } from "../client.ts";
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
    return [...findings, ...status.findings, clockFinding(status.now)];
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
