import { connect, route, showList } from "../../app/cli/client.ts";
import { HELP_GROUPS } from "../../app/cli/command-tree.ts";
import type { CliFeature } from "../../app/cli/features.ts";
import { type Columns, show } from "../../app/cli/output.ts";
import { consoleLines, signInLink } from "./commands/console-link.ts";
import type { EnrolmentLink } from "./enrolment-link.ts";
import type { PasskeyRecord } from "./routes.ts";

const COLUMNS: Columns<PasskeyRecord> = {
  ID: ({ id }) => id,
  DEVICE: ({ label }) => label,
  SITE: ({ origin }) => origin,
  ENROLLED: ({ created_at }) => created_at,
};

export const loginCli: CliFeature = {
  addCommands(program) {
    program
      .command("enrol <person>")
      .alias("enroll")
      .description("print a single-use link with which a person sets up a passkey for the console")
      .helpGroup(HELP_GROUPS.access)
      .action(async (person: string) => {
        const link = await connect().post<EnrolmentLink>(route`/principals/${person}/enrolments`);
        show(
          link,
          () =>
            `${link.url}\n\nWhoever opens it first can act as ${person}, so send it privately. It ends at ${link.expires_at}.`,
        );
      });

    const passkeys = program
      .command("passkeys")
      .description("list and remove people's passkeys")
      .helpGroup(HELP_GROUPS.access);

    passkeys
      .command("list <person>", { isDefault: true })
      .description("list a person's")
      .action((person: string) =>
        showList(route`/principals/${person}/passkeys`, COLUMNS, `${person} has no passkey.`),
      );

    passkeys
      .command("remove <person> <id>")
      .description("remove one, with its logins and its unspent approvals")
      .action(async (person: string, id: string) =>
        show(
          await connect().send("DELETE", route`/principals/${person}/passkeys/${id}`),
          () => `${id} is removed.`,
        ),
      );
  },
  signInLink,
  onDevStart: (gateway, { people }) => consoleLines(gateway, people),
};
