import type { Command } from "commander";
import { addActionCommands } from "./actions.ts";
import { addActivityCommands } from "./activity.ts";
import { addRulingCommands } from "./approve.ts";
import { addAskCommand } from "./ask.ts";
import { addChangeCommands } from "./changes.ts";
import { addDeployCommands } from "./deploy.ts";
import { addDevCommands } from "./dev.ts";
import { addDoctorCommand } from "./doctor.ts";
import { addEnrolCommands } from "./enrol.ts";
import { addEvidenceCommands } from "./evidence.ts";
import { addGrantCommands } from "./grants.ts";
import { addImportCommands } from "./import.ts";
import { addKillCommands } from "./kills.ts";
import { addLedgerCommands } from "./ledger.ts";
import { addPinCommands } from "./pins.ts";
import { addPolicyCommands } from "./policy.ts";
import { addPrincipalCommands } from "./principals.ts";
import { addReceiptCommands } from "./receipts.ts";
import { addReviewCommands } from "./review.ts";
import { addVerifyCommand } from "./verify.ts";
import { addWorkCommands } from "./work.ts";

/** In the order of `--help`. */
export const commands: ((program: Command) => void)[] = [
  addDevCommands,
  addDeployCommands,
  addDoctorCommand,
  addPolicyCommands,
  addPrincipalCommands,
  addActionCommands,
  addRulingCommands,
  addGrantCommands,
  addKillCommands,
  addChangeCommands,
  addReceiptCommands,
  addLedgerCommands,
  addVerifyCommand,
  addImportCommands,
  addPinCommands,
  addEnrolCommands,
  addActivityCommands,
  addEvidenceCommands,
  addReviewCommands,
  addWorkCommands,
  addAskCommand,
];
