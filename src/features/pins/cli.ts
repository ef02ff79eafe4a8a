import { connect, route, showList } from "../../app/cli/client.ts";
import { HELP_GROUPS } from "../../app/cli/command-tree.ts";
import { wrongUse } from "../../app/cli/failure.ts";
import type { CliFeature } from "../../app/cli/features.ts";
import { type Columns, confirm, details, output, plain, show } from "../../app/cli/output.ts";
import type { PinDiff, PinRecord } from "./routes.ts";

const COLUMNS: Columns<PinRecord> = {
  TOOL: ({ operation }) => operation,
  STATE: ({ status }) => (status === "changed" ? "CHANGED, blocked" : status),
  SINCE: ({ changed_at }) => changed_at,
};

function pinText(pin: PinDiff): string {
  const facts = details({
    Tool: pin.operation,
    State: pin.changed_at ? `changed at ${pin.changed_at}, and blocked` : pin.status,
    Accepted: pin.accepted_hash,
    Changed: pin.changed_hash,
  });
  return pin.diff ? `${facts}\n\n${pin.diff}` : facts;
}

const readPin = (operation: string): Promise<PinDiff> => connect().get(route`/pins/${operation}`);

/** Without `--hash`, only a person who has just been shown the diff can say which change is meant. */
async function reviewedHash(operation: string): Promise<string> {
  const pin = await readPin(operation);
  if (!pin.changed_hash) return pin.accepted_hash;
  if (!process.stdin.isTTY || output.json)
    throw wrongUse(
      `Read the change with "countersign pins show ${operation}", and give its hash with --hash.`,
    );
  console.log(plain(pinText(pin)));
  await confirm("Accept this definition?", {});
  return pin.changed_hash;
}

export const pinsCli: CliFeature = {
  addCommands(program) {
    const pins = program
      .command("pins")
      .description("review changes to pinned MCP tools")
      .helpGroup(HELP_GROUPS.policy);

    pins
      .command("list", { isDefault: true })
      .description("list the pinned tools")
      .action(() => showList("/pins", COLUMNS, "The policy pins no tool. See: countersign import mcp"));

    pins
      .command("show <operation>")
      .description("show how a tool has changed")
      .action(async (operation: string) => {
        const pin = await readPin(operation);
        const hint = `\nTo accept it: countersign pins accept ${operation} --hash ${pin.changed_hash}`;
        show(pin, () => pinText(pin) + (pin.changed_hash ? hint : ""));
      });

    pins
      .command("accept <operation>")
      .description("accept a tool's changed definition; its open approvals become void")
      .option("--hash <hash>", "the changed definition's hash, from `pins show`")
      .action(async (operation: string, flags: { hash?: string }) => {
        const hash = flags.hash ?? (await reviewedHash(operation));
        show(
          await connect().post(route`/pins/${operation}/accept`, { hash }),
          () => `${operation} is pinned to ${hash}.`,
        );
      });

    pins
      .command("keep <operation>")
      .description("keep the accepted definition and lift the block, once the server has gone back to it")
      .action(async (operation: string) => {
        const { accepted_hash: hash } = await readPin(operation);
        const pin = await connect().post(route`/pins/${operation}/accept`, { hash });
        show(
          pin,
          () =>
            `${operation} stays pinned to ${hash}. It is blocked again if the server lists anything else.`,
        );
      });
  },
};
