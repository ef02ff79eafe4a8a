import type { Command } from "commander";
import { formatMoney } from "../../../kernel/model/money.ts";
import type { GrantRecord } from "../../api/endpoints/grants.ts";
import { connect, route, showList } from "../client.ts";
import { type Columns, show } from "../output.ts";

const COLUMNS: Columns<GrantRecord> = {
  ID: ({ id }) => id,
  AGENT: ({ agent }) => agent,
  OPERATION: ({ operation }) => operation,
  TARGET: ({ target }) => target,
  CALLS: ({ used_calls, calls }) => `${used_calls} of ${calls}`,
  AMOUNT: ({ used_amount, amount, ...unit }) =>
    amount && `${formatMoney(used_amount, unit)} of ${formatMoney(amount, unit)}`,
  ENDS: ({ ends_at }) => ends_at,
  BY: ({ approvers }) => approvers.join(","),
};

export function addGrantCommands(program: Command): void {
  const grants = program.command("grants").description("list and revoke standing grants");

  grants
    .command("list", { isDefault: true })
    .description("list those that can still be used")
    .action(() => showList("/grants", COLUMNS, "There are none."));

  grants
    .command("revoke <id>")
    .description("end one now")
    .action(async (id: string) =>
      show(await connect().send("DELETE", route`/grants/${id}`), () => `${id} is revoked.`),
    );
}
