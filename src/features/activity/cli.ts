import { commandNamed } from "../../app/cli/command-tree.ts";
import type { CliFeature } from "../../app/cli/features.ts";
import { addReceiptSearchCommands } from "./commands/receipts.ts";
import { addIndexCommands } from "./commands/search-index.ts";

export const activityCli: CliFeature = {
  addCommands(program) {
    addReceiptSearchCommands(commandNamed(program, "receipts"));
    addIndexCommands(program);
  },
};
