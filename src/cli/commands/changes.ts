import type { Command } from "commander";
import type { ChangeRecord } from "../../api/endpoints/changes.ts";
import { connect, type Page, Refused, route } from "../client.ts";
import { type Cell, show, table } from "../output.ts";

const COLUMNS: Record<string, (change: ChangeRecord) => Cell> = {
  ID: ({ id }) => id,
  CHANGE: ({ operation }) => operation,
  AGREED: ({ consents, needs }) =>
    `${consents.map(({ by }) => by).join(",")} (${consents.length} of ${needs})`,
  DETAILS: ({ details }) => JSON.stringify(details),
};

export function addChangeCommands(program: Command): void {
  const changes = program
    .command("changes")
    .description("changes that wait for another admin (admin_quorum)");

  changes
    .command("list", { isDefault: true })
    .description("list them")
    .action(async () => {
      const page = await connect().get<Page<ChangeRecord>>("/changes");
      show(page, () => table(page.items, COLUMNS, "No change is waiting."));
    });

  changes
    .command("approve <id>")
    .description("consent to one")
    .action(async (id: string) => {
      try {
        show(await connect().post(route`/changes/${id}/approve`), () => "The change is made.");
      } catch (error) {
        if (!(error instanceof Refused) || error.code !== "approval_pending") throw error;
        show(error.json, () => `Your consent is counted. ${error.detail}`);
      }
    });

  changes
    .command("withdraw <id>")
    .description("drop one")
    .action(async (id: string) =>
      show(await connect().post(route`/changes/${id}/withdraw`), () => `${id} is withdrawn.`),
    );
}
