import type { Command } from "commander";
import type { ActionRecord } from "../../../app/api/action-record.ts";
import { actionText } from "../../../app/cli/action-text.ts";
import { type Page, route } from "../../../app/cli/client.ts";
import { commandNamed } from "../../../app/cli/command-tree.ts";
import { keyFileOption } from "../../../app/cli/commands/verifier.ts";
import type { CliFeature } from "../../../app/cli/features.ts";
import { parseTimerDuration } from "../../../app/cli/options.ts";
import { type Columns, show, table } from "../../../app/cli/output.ts";
import { loadVerifier } from "../../../app/cli/verifier-file.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import { type Evidence, signStatement } from "../model/statements.ts";
import type { WaitingAction } from "../routes/reviewers.ts";

const COLUMNS: Columns<WaitingAction> = {
  ID: ({ id }) => id,
  AGENT: ({ agent }) => agent,
  OPERATION: ({ operation }) => operation,
  TARGET: ({ target }) => target,
  ENDS: ({ ends_at }) => ends_at,
};

interface EvidenceFlags {
  keyFile: string;
  statement: string;
  hash?: string;
  validFor?: number;
}

async function attach(id: string, stance: Evidence["stance"], flags: EvidenceFlags): Promise<void> {
  const { client, signer, id: reviewer } = loadVerifier(flags.keyFile);
  const path = route`/actions/${id}/evidence`;
  const { action, action_hash } = await client.get<ActionRecord>(path);
  const now = Date.now();
  const item = signStatement(signer, {
    type: "evidence",
    reviewer,
    action_hash: flags.hash ?? action_hash,
    request_digest: action?.request_digest ?? action_hash,
    stance,
    statement: flags.statement,
    issued_at: timestamp(now),
    expires_at: flags.validFor === undefined ? undefined : timestamp(now + flags.validFor),
  });
  show(await client.post(path, item), () => `${reviewer} ${stance} ${id}.`);
}

export function addReviewerCommands(program: Command, features: CliFeature[]): void {
  const command = (usage: string, description: string): Command =>
    commandNamed(program, "verifier").command(usage).description(description).addOption(keyFileOption());
  const evidence = (usage: string, description: string): Command =>
    command(usage, description)
      .requiredOption("-m, --statement <text>", "what was found, for the approver")
      .option("--hash <hash>", "only if the action has this hash");

  command("queue", "list the actions that wait for this reviewer").action(
    async (flags: { keyFile: string }) => {
      const page = await loadVerifier(flags.keyFile).client.get<Page<WaitingAction>>("/reviews/queue");
      show(page, () => table(page.items, COLUMNS, "Nothing waits for this reviewer."));
    },
  );

  command("show <action-id>", "show an action and its evidence").action(
    async (id: string, flags: { keyFile: string }) => {
      const record = await loadVerifier(flags.keyFile).client.get<ActionRecord>(
        route`/actions/${id}/evidence`,
      );
      show(record, () => actionText(record, features));
    },
  );

  evidence("support <action-id>", "attach signed evidence for an action")
    .option("--valid-for <duration>", "when the evidence expires, such as 1h", parseTimerDuration)
    .action((id: string, flags: EvidenceFlags) => attach(id, "supports", flags));

  evidence("refute <action-id>", "attach signed evidence against an action").action(
    (id: string, flags: EvidenceFlags) => attach(id, "refutes", flags),
  );
}
