import type { Command } from "commander";
import { HELP_GROUPS } from "../command-tree.ts";
import type { CliFeature } from "../features.ts";
import { addActionCommands } from "./actions.ts";
import { addVoteCommands } from "./approve.ts";
import { addBudgetCommand } from "./budgets.ts";
import { addChangeCommands } from "./changes.ts";
import { addDeployCommands } from "./deploy.ts";
import { addDevCommands } from "./dev.ts";
import { addDoctorCommand } from "./doctor.ts";
import { addEvidenceCommands } from "./evidence.ts";
import { addGrantCommands } from "./grants.ts";
import { addImportMcp } from "./import-mcp.ts";
import { addImportOpenApi } from "./import-openapi.ts";
import { addKillCommands } from "./kills.ts";
import { addLedgerCommands } from "./ledger.ts";
import { addMemoryCommands } from "./memory.ts";
import { addPolicyCommands } from "./policy.ts";
import { addPresetCommand } from "./presets.ts";
import { addPrincipalCommands } from "./principals.ts";
import { addReceiptCommands } from "./receipts.ts";
import { addSecretCommands } from "./secrets.ts";
import { addVerifierCommands } from "./verifier.ts";

/** In the order of `--help`. A feature's commands come last in the group that it names. */
export function addAllCommands(program: Command, features: CliFeature[]): void {
  program.commandsGroup(HELP_GROUPS.run);
  addDevCommands(program, features);
  addDeployCommands(program, features);
  addDoctorCommand(program);
  addSecretCommands(program);

  program.commandsGroup(HELP_GROUPS.policy);
  addPolicyCommands(program);
  addPresetCommand(program);
  const importCommand = program.command("import").description("draft an upstream for the policy");
  addImportOpenApi(importCommand);
  addImportMcp(importCommand);
  addChangeCommands(program);

  program.commandsGroup(HELP_GROUPS.access);
  addPrincipalCommands(program);

  program.commandsGroup(HELP_GROUPS.actions);
  addActionCommands(program, features);
  addVoteCommands(program, features);
  addGrantCommands(program);
  addBudgetCommand(program);
  addMemoryCommands(program);

  program.commandsGroup(HELP_GROUPS.incident);
  addKillCommands(program);
  addReceiptCommands(program);
  addLedgerCommands(program);
  addEvidenceCommands(program, features);

  program.commandsGroup(HELP_GROUPS.checks);
  addVerifierCommands(program);

  program.commandsGroup("Other commands:").helpCommand(true);
  for (const feature of features) feature.addCommands(program, features);
}
