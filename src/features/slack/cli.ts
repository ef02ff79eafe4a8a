import { connect } from "../../app/cli/client.ts";
import { HELP_GROUPS } from "../../app/cli/command-tree.ts";
import { Failure } from "../../app/cli/failure.ts";
import type { CliFeature } from "../../app/cli/features.ts";
import { type Columns, show, table } from "../../app/cli/output.ts";
import type { SlackStatus } from "./routes.ts";

const COLUMNS: Columns<SlackStatus["backlog"][number]> = {
  TO: ({ to }) => to,
  WAITING: ({ waiting }) => waiting,
  FAILURE: ({ error }) => error,
};

export const slackCli: CliFeature = {
  addCommands(program) {
    program
      .command("slack")
      .description("test the Slack app's token, and show the messages that wait")
      .helpGroup(HELP_GROUPS.run)
      .action(async () => {
        const status = await connect().get<SlackStatus>("/slack");
        if (status.problem !== null) throw new Failure(status.problem, 1, status);
        const backlog = table(status.backlog, COLUMNS, "Every message is up to date.");
        show(status, () => `The token works in the workspace ${status.workspace}.\n${backlog}`);
      });
  },
};
