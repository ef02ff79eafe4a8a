import type { Command } from "commander";
import { connect } from "../client.ts";
import { output, show } from "../output.ts";
import { readPolicyFile } from "../policy-file.ts";

export function addPolicyCommands(program: Command): void {
  const policy = program.command("policy").description("read and replace the policy");

  policy
    .command("show")
    .description("print the active policy")
    .action(async () => {
      const reply = await connect().fetch("/gate/v1/policy");
      const text = await reply.text();
      if (!output.json && !process.stdout.isTTY) process.stdout.write(text);
      else
        show({ hash: reply.headers.get("etag")?.slice(1, -1), text }, () =>
          text.replaceAll("\r\n", "\n").trimEnd(),
        );
    });

  policy
    .command("apply <file>")
    .description("check a policy file and make it the active one")
    .action(async (file: string) => {
      const active = await connect().putPolicy(readPolicyFile(file).text);
      show(active, () => `Version ${active.version} is active (${active.hash}).`);
    });
}
