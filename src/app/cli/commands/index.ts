import type { Command } from "commander";
import { addActivityCommands } from "../../../features/activity/commands/activity.ts";
import { addAskCommand } from "../../../features/intake/commands/ask.ts";
import { addEnrolCommands } from "../../../features/login/commands/enrol.ts";
import { addPinCommands } from "../../../features/pins/commands/pins.ts";
import { addReviewCommands } from "../../../features/review/commands/review.ts";
import { addWorkCommands } from "../../../features/work/commands/work.ts";
import { addActionCommands } from "./actions.ts";
import { addVoteCommands } from "./approve.ts";
import { addChangeCommands } from "./changes.ts";
import { addDeployCommands } from "./deploy.ts";
import { addDevCommands } from "./dev.ts";
import { addDoctorCommand } from "./doctor.ts";
import { addEvidenceCommands } from "./evidence.ts";
import { addGrantCommands } from "./grants.ts";
import { addImportCommands } from "./import.ts";
import { addKillCommands } from "./kills.ts";
import { addLedgerCommands } from "./ledger.ts";
import { addPolicyCommands } from "./policy.ts";
import { addPrincipalCommands } from "./principals.ts";
import { addReceiptCommands } from "./receipts.ts";
import { addVerifyCommand } from "./verify.ts";

/** In the order of `--help`. */
export const commands: ((program: Command) => void)[] = [
  addDevCommands,
  addDeployCommands,
  addDoctorCommand,
  addPolicyCommands,
  addPrincipalCommands,
  addActionCommands,
  addVoteCommands,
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
