import type { Command } from "commander";
import type { ChangeRecord } from "../../api/endpoints/changes.ts";
import { type Client, connect, type Page, Refused, route, showList } from "../client.ts";
import { type Columns, confirm, output, plain, show, table } from "../output.ts";

const COLUMNS: Columns<ChangeRecord> = {
  ID: ({ id }) => id,
  CHANGE: ({ operation }) => operation,
  AGREED: ({ consents, needs }) =>
    `${consents.map(({ by }) => by).join(",")} (${consents.length} of ${needs})`,
  DETAILS: ({ details }) => JSON.stringify(details),
};

/** A waiting policy's record holds only hashes, so its diff is shown too. */
async function present(client: Client, id: string, flags: { yes?: boolean }): Promise<void> {
  const change = (await client.get<Page<ChangeRecord>>("/changes")).items.find((one) => one.id === id);
  if (!change) return;
  if (!output.json) {
    console.log(plain(`${table([change], COLUMNS, "")}\n`));
    if (change.operation === "gate.policy.activate")
      await (await import("../policy/versions.ts")).showDiff(undefined, { change: id });
  }
  await confirm("Consent to this change?", flags);
}

export function addChangeCommands(program: Command): void {
  const changes = program
    .command("changes")
    .description("changes that wait for another admin (admin_quorum)");

  changes
    .command("list", { isDefault: true })
    .description("list them")
    .action(() => showList("/changes", COLUMNS, "No change is waiting."));

  changes
    .command("approve <id>")
    .description("show one, with its diff if it is a policy, then consent to it")
    .option("-y, --yes", "do not ask")
    .action(async (id: string, flags: { yes?: boolean }) => {
      const client = connect();
      await present(client, id, flags);
      try {
        show(await client.post(route`/changes/${id}/approve`), () => "The change is made.");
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
