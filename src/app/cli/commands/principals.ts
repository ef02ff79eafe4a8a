import { type Command, Option } from "commander";
import type { Deactivated } from "../../../kernel/control/people.ts";
import type { IssuedKey } from "../../../kernel/control/principals.ts";
import { PRINCIPAL_KINDS } from "../../../kernel/model/principal.ts";
import type { PrincipalRecord } from "../../api/endpoints/principals.ts";
import { connect, route, showList, withQuery } from "../client.ts";
import { wrongUse } from "../failure.ts";
import { collect, commaSeparated, type Paging, withPaging } from "../options.ts";
import { type Columns, confirm, show, table } from "../output.ts";
import type { ApplyFlags } from "../principals/apply.ts";

const COLUMNS: Columns<PrincipalRecord> = {
  ID: ({ id }) => id,
  KIND: ({ kind }) => kind,
  ROLES: ({ roles }) => roles.join(",") || null,
  OWNER: ({ owner }) => owner,
  STATE: ({ active, orphaned }) => (orphaned ? "orphaned" : active ? "active" : "deactivated"),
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
    .description("register, change and list agents, people and verifiers");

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
    .command("edit <id>")
    .description("change a principal's roles, owner or email")
    .option(
      "--role <role>",
      'replaces its roles; repeat it, or list several with commas; "" for none',
      collect,
    )
    .option("--owner <person>", 'for an agent: the person who answers for it; "" for nobody')
    .option("--email <address>", 'for a person; "" for none')
    .action(
      async (id: string, { role, owner, email }: { role?: string[]; owner?: string; email?: string }) => {
        if ((role ?? owner ?? email) === undefined) throw wrongUse("Give --role, --owner or --email.");
        const edited = await connect().send<PrincipalRecord>("PATCH", route`/principals/${id}`, {
          roles: role && commaSeparated(role).filter(Boolean),
          owner: owner === "" ? null : owner,
          email: email === "" ? null : email,
        });
        show(edited, () => table([edited], COLUMNS, ""));
      },
    );

  principals
    .command("apply <file>")
    .description("make the registry match a YAML or CSV file, showing the difference first")
    .option("--dry-run", "only show the difference")
    .option("--keep", "deactivate nobody for being absent from the file")
    .option("-y, --yes", "do not ask")
    .action(async (file: string, flags: ApplyFlags) =>
      (await import("../principals/apply.ts")).applyRoster(file, flags),
    );

  principals
    .command("deactivate <id>")
    .description("end a principal for good, with its tokens and unspent approvals")
    .option("--agents", "for a person: also every agent that they own")
    .option("-y, --yes", "do not ask")
    .action(async (id: string, { agents, ...flags }: { agents?: boolean; yes?: boolean }) => {
      await confirm(
        `Deactivate ${id}${agents ? " and their agents" : ""}? Its id can never be used again.`,
        flags,
      );
      const ended = await connect().send<Deactivated>(
        "DELETE",
        withQuery(route`/principals/${id}`, { agents }),
      );
      show(ended, () =>
        [
          `${id} is deactivated.`,
          ended.stopped.length > 0 && `Stopped too: ${ended.stopped.join(", ")}`,
          ended.orphaned.length > 0 &&
            `Still running, with no owner: ${ended.orphaned.join(", ")}. Repeat this with --agents to stop them.`,
        ]
          .filter(Boolean)
          .join("\n"),
      );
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
