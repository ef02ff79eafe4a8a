import type { Command } from "commander";
import type { Kill } from "../../../kernel/model/kill.ts";
import type { EngagedKill } from "../../api/endpoints/kills.ts";
import { connect, route, showList } from "../client.ts";
import { type Paging, withPaging } from "../options.ts";
import { type Columns, show } from "../output.ts";

const COLUMNS: Columns<Kill> = {
  ID: ({ id }) => id,
  STATE: ({ released_by }) => (released_by ? `released by ${released_by}` : "ON"),
  SCOPE: ({ scope, mode }) => (mode === "writes" ? `${scope} (writes)` : scope),
  BY: ({ engaged_by }) => engaged_by,
  SINCE: ({ engaged_at }) => engaged_at,
  REASON: ({ reason }) => reason,
};

function addListAndRelease(kills: Command, listsByDefault: boolean): void {
  withPaging(
    kills.command("list", { isDefault: listsByDefault }).description("list kills, newest first"),
  ).action((flags: Paging) => showList("/kills", COLUMNS, "There has been no kill.", flags));

  kills
    .command("release <id>")
    .description("end a kill; the approvals that it voided stay void")
    .requiredOption("-m, --reason <text>", "why it is safe again")
    .action(async (id: string, flags: { reason: string }) => {
      show(await connect().post(route`/kills/${id}/release`, flags), () => `${id} is released.`);
    });
}

export function addKillCommands(program: Command): void {
  const parent = program
    .command("kill")
    .description("stop calls at once (kill SCOPE -m REASON), and list or release kills")
    .addHelpText("after", '\n"engage" may be left out: countersign kill agent:ID --reason TEXT [--writes]');

  parent
    .command("engage <scope>", { isDefault: true })
    .description("stop calls at once; the scope is all, agent:ID, upstream:NAME or operation:NAME")
    .requiredOption("-m, --reason <text>", "why; agents are told")
    .option("--writes", "let reads go on")
    .action(async (scope: string, { reason, writes }: { reason: string; writes?: boolean }) => {
      const kill = await connect().post<EngagedKill>("/kills", {
        scope,
        reason,
        mode: writes ? "writes" : "all",
      });
      show(kill, () =>
        [
          writes
            ? `The kill is on: only reads are admitted for ${scope}, and its unspent approvals of writes are void.`
            : `The kill is on: nothing more is admitted for ${scope}, and its unspent approvals are void.`,
          `Calls admitted earlier and still in flight: ${kill.in_flight}${kill.uncounted_shards.length > 0 ? " or more" : ""}.`,
          `To end it: countersign kill release ${kill.id} --reason "…"`,
        ].join("\n"),
      );
    });

  addListAndRelease(parent, false);
  addListAndRelease(program.command("kills", { hidden: true }).description("list and release kills"), true);
}
