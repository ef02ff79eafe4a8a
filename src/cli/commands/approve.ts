import type { Command } from "commander";
import type { ActionRecord } from "../../api/action-record.ts";
import { actionText } from "../action-text.ts";
import { connect, route } from "../client.ts";
import { confirm, output, plain, show } from "../output.ts";

interface RulingFlags {
  comment?: string;
  hash?: string;
  yes?: boolean;
}

function outcome({ id, status, waiting_for, ends_at }: ActionRecord): string {
  if (status === "pending")
    return `Your approval is counted. ${id} still waits for ${waiting_for.length} more.`;
  return status === "approved"
    ? `Approved. The agent can run exactly this until ${ends_at}.`
    : `${id} is ${status}.`;
}

export function addRulingCommands(program: Command): void {
  for (const word of ["approve", "deny"]) {
    program
      .command(`${word} <action-id>`)
      .description(`show a waiting action, then ${word} exactly what was shown`)
      .option("-m, --comment <text>", "for the record and the agent")
      .option("--hash <hash>", "only if the action has this hash")
      .option("-y, --yes", "do not ask")
      .action(async (id: string, flags: RulingFlags) => {
        const client = connect();
        const record = await client.get<ActionRecord>(route`/actions/${id}`);
        if (!output.json) console.log(`${plain(actionText(record))}\n`);
        if (record.status === "pending") await confirm(`Do you ${word} this?`, flags);
        const ruling = { action_hash: flags.hash ?? record.action_hash, comment: flags.comment };
        const ruled = await client.post<ActionRecord>(route`/actions/${id}/${word}`, ruling);
        show(ruled, () => outcome(ruled));
      });
  }
}
