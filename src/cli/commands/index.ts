import type { Command } from "commander";
import { addActionCommands } from "./actions.ts";
import { addRulingCommands } from "./approve.ts";
import { addChangeCommands } from "./changes.ts";
import { addDevCommands } from "./dev.ts";
import { addKillCommands } from "./kills.ts";
import { addLedgerCommands } from "./ledger.ts";
import { addPolicyCommands } from "./policy.ts";
import { addPrincipalCommands } from "./principals.ts";
import { addReceiptCommands } from "./receipts.ts";
import { addVerifyCommand } from "./verify.ts";

/** In the order of `--help`. */
export const commands: ((program: Command) => void)[] = [
  addDevCommands,
  addPolicyCommands,
  addPrincipalCommands,
  addActionCommands,
  addRulingCommands,
  addKillCommands,
  addChangeCommands,
  addReceiptCommands,
  addLedgerCommands,
  addVerifyCommand,
];
