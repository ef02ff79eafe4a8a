import { connect, route, showList } from "../../app/cli/client.ts";
import { HELP_GROUPS } from "../../app/cli/command-tree.ts";
import type { CliFeature } from "../../app/cli/features.ts";
import { type Columns, show } from "../../app/cli/output.ts";
import type { AccountRecord } from "./routes.ts";

const COLUMNS: Columns<AccountRecord> = {
  ID: ({ id }) => id,
  PERSON: ({ person }) => person,
  UPSTREAM: ({ upstream }) => upstream,
  AS: ({ name }) => name,
  STATE: ({ status }) => status,
  AGENTS: ({ agents }) => agents.join(", "),
};

export const accountsCli: CliFeature = {
  addCommands(program) {
    const accounts = program
      .command("accounts")
      .description("see and end people's own accounts at upstreams")
      .helpGroup(HELP_GROUPS.access);

    accounts
      .command("list", { isDefault: true })
      .description("list the connected accounts that you may see")
      .option("--person <id>", "only this person's")
      .action((flags: { person?: string }) =>
        showList("/accounts", COLUMNS, "No account is connected.", flags),
      );

    accounts
      .command("disconnect <id>")
      .description("end an account's use, and delete its tokens")
      .option("--agent <id>", "end only this agent's use of it")
      .action(async (id: string, { agent }: { agent?: string }) => {
        const query = agent === undefined ? "" : `?${new URLSearchParams({ agent })}`;
        show(await connect().send("DELETE", route`/accounts/${id}` + query), () =>
          agent === undefined
            ? `${id} is disconnected, and its tokens are deleted.`
            : `${agent} can no longer use ${id}.`,
        );
      });
  },
};
