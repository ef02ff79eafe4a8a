import { connect } from "../../app/cli/client.ts";
import { commandNamed } from "../../app/cli/command-tree.ts";
import type { CliFeature } from "../../app/cli/features.ts";
import { confirm, show } from "../../app/cli/output.ts";
import type { ErasedReply } from "./routes.ts";

export const archiveCli: CliFeature = {
  addCommands(program) {
    commandNamed(program, "ledger")
      .command("erase <id>")
      .description("erase the parameters of an action, or of a receipt's call; the receipts stay")
      .requiredOption("-m, --reason <text>", "why; it goes into the ledger for good")
      .option("-y, --yes", "do not ask")
      .action(async (id: string, { reason, ...flags }: { reason: string; yes?: boolean }) => {
        await confirm(`Erase what is kept of ${id}? It cannot be undone.`, flags);
        const erased = await connect().post<ErasedReply>("/ledger/erasures", { id, reason });
        const pending = erased.complete
          ? ""
          : " R2 or D1 did not answer: the gateway keeps trying to delete the copies there.";
        show(erased, () => `Erased, with the receipt ${erased.receipt_id}.${pending}`);
      });
  },
};
