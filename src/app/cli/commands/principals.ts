import { type Command, Option } from "commander";
import type { IssuedKey } from "../../../kernel/control/principals.ts";
import { PRINCIPAL_KINDS } from "../../../kernel/model/principal.ts";
import type { PrincipalRecord } from "../../api/endpoints/principals.ts";
import { connect, route, showList } from "../client.ts";
import { collect, commaSeparated, type Paging, withPaging } from "../options.ts";
import { type Columns, confirm, show } from "../output.ts";

const COLUMNS: Columns<PrincipalRecord> = {
  ID: ({ id }) => id,
  KIND: ({ kind }) => kind,
  ROLES: ({ roles }) => roles.join(",") || null,
  OWNER: ({ owner }) => owner,
  STATE: ({ active }) => (active ? "active" : "deactivated"),
  KEYS: ({ keys }) => keys.map(({ id }) => id).join(" ") || null,
};

interface KeyFlags {
  upstream?: string;
  expiresAt?: string;
}

function withKeyFlags(command: Command): Command {
  return command
    .option("--upstream <name>", "for an agent: where this key's calls outside /proxy go")
    .option("--expires-at <time>", "when the key ends, such as 2027-01-31T00:00:00Z");
}

function showKey(issued: IssuedKey): void {
  show(issued, () => `The key ${issued.key_id} of ${issued.id}, which is not shown again:\n${issued.key}`);
}

export function addPrincipalCommands(program: Command): void {
  const principals = program
    .command("principals")
    .description("register and list agents, people and verifiers");

  withPaging(principals.command("list", { isDefault: true }).description("list principals and their keys"))
    .addOption(new Option("--kind <kind>", "only this kind").choices(PRINCIPAL_KINDS))
    .action((flags: Paging) => showList("/principals", COLUMNS, "There are none.", flags));

  withKeyFlags(principals.command("add <id>").description("register a principal and print its first key"))
    .addOption(new Option("--kind <kind>", "what it is").choices(PRINCIPAL_KINDS).makeOptionMandatory())
    .option("--role <role>", "a role; repeat it, or list several with commas", collect)
    .option("--owner <person>", "for an agent: the person who answers for it")
    .option("--email <address>", "for a person: their address at the company's identity provider")
    .action(async (id: string, { role = [], expiresAt, ...flags }: KeyFlags & { role?: string[] }) => {
      const roles = commaSeparated(role);
      showKey(await connect().post("/principals", { id, roles, expires_at: expiresAt, ...flags }));
    });

  principals
    .command("deactivate <id>")
    .description("end a principal for good, with its tokens and unspent approvals")
    .option("-y, --yes", "do not ask")
    .action(async (id: string, flags: { yes?: boolean }) => {
      await confirm(`Deactivate ${id}? Its id can never be used again.`, flags);
      show(await connect().send("DELETE", route`/principals/${id}`), () => `${id} is deactivated.`);
    });

  const keys = program.command("keys").description("issue and revoke a principal's keys");

  withKeyFlags(keys.command("add <principal>").description("issue another key")).action(
    async (id: string, { upstream, expiresAt }: KeyFlags) => {
      showKey(await connect().post(route`/principals/${id}/keys`, { upstream, expires_at: expiresAt }));
    },
  );

  keys
    .command("revoke <principal> <key-id>")
    .description("revoke a key, with the unspent approvals asked for or given with it")
    .action(async (id: string, keyId: string) => {
      show(
        await connect().send("DELETE", route`/principals/${id}/keys/${keyId}`),
        () => `${keyId} is revoked.`,
      );
    });
}
