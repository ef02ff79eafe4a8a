import type { ActionRecord } from "../../app/api/action-record.ts";
import type { CliFeature } from "../../app/cli/features.ts";
import { addMonitorCommand } from "./commands/monitor.ts";
import { addReviewCommands } from "./commands/review.ts";
import { addReviewerCommands } from "./commands/reviewer.ts";
import type { Evidence } from "./model/statements.ts";

function evidenceLines(
  { evidence = [], action_hash }: ActionRecord & { evidence?: Evidence[] },
  wanted: Evidence["stance"],
): string[] {
  return evidence
    .filter(({ stance }) => stance === wanted)
    .map(
      (item) =>
        `${item.reviewer}${item.action_hash === action_hash ? "" : " (on an earlier action)"}: ${item.statement}`,
    );
}

export const reviewCli: CliFeature = {
  addCommands(program, features) {
    addReviewCommands(program);
    addReviewerCommands(program, features);
    addMonitorCommand(program);
  },
  actionDetails: (record) => ({
    "REFUTED by": evidenceLines(record, "refutes"),
    "Supported by": evidenceLines(record, "supports"),
  }),
};
