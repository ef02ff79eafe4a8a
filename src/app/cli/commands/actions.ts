import type { Command } from "commander";
import { describeOutcome } from "../../../kernel/model/outcome.ts";
import type { ActionRecord } from "../../api/action-record.ts";
import { actionText, amountText, isDueToRun, latestOutcome } from "../action-text.ts";
import { connect, type Page, route } from "../client.ts";
import { Failure } from "../failure.ts";
import type { CliFeature } from "../features.ts";
import { collect, type Paging, readData, splitHeader, wholeNumber, withPaging } from "../options.ts";
import { type Columns, moreHint, show, table } from "../output.ts";

const COLUMNS: Columns<ActionRecord> = {
  ID: ({ id }) => id,
  STATUS: ({ status }) => status,
  OUTCOME: (record) => {
    const outcome = latestOutcome(record);
    if (outcome) return describeOutcome(outcome).label;
    return isDueToRun(record) ? "runs by itself" : null;
  },
  AGENT: ({ agent }) => agent,
  OPERATION: ({ operation }) => operation,
  TARGET: ({ target }) => target,
  AMOUNT: (record) => amountText(record, "unlimited"),
  RISK: ({ risk }) => `${risk.score} ${risk.level}`,
  ASKED: ({ created_at }) => created_at,
};

interface ProposalFlags {
  data?: string;
  header?: string[];
  count?: number;
  reason?: string;
  runOnApproval?: boolean;
}

function headersOf({ data, header = [] }: ProposalFlags): Record<string, string> {
  const given = header.map(splitHeader).map(([name, value]) => [name.toLowerCase(), value]);
  return { ...(data !== undefined && { "content-type": "application/json" }), ...Object.fromEntries(given) };
}

export function addActionCommands(program: Command, features: CliFeature[]): void {
  const showAction = (record: ActionRecord): void => show(record, () => actionText(record, features));
  const actions = program.command("actions").description("list, read, propose and run actions");

  withPaging(actions.command("list", { isDefault: true }).description("list actions, newest first"))
    .option("--status <status>", "pending, approved, denied, blocked, expired, cancelled or executed")
    .option("--agent <id>", "only this agent's")
    .option("--ids", "print only their ids")
    .action(async ({ ids, ...query }: Paging & { ids?: boolean }) => {
      const page = await connect().get<Page<ActionRecord>>("/actions", { ...query });
      show(page, () =>
        ids
          ? page.items.map(({ id }) => id).join("\n")
          : table(page.items, COLUMNS, "There are none.") + moreHint(page.next),
      );
    });

  actions
    .command("show <id>")
    .description("show who asks, the exact request, its risk and why it was escalated")
    .option("--wait <seconds>", "wait for its decision", wholeNumber(0, 45))
    .action(async (id: string, { wait = 0 }: { wait?: number }) => {
      showAction(await connect().send("GET", route`/actions/${id}`, undefined, { Prefer: `wait=${wait}` }));
    });

  actions
    .command("propose <upstream> <method> <path>")
    .description("as an agent: have a request judged without sending it")
    .option("-d, --data <body>", "the body, or @FILE; JSON unless a Content-Type is given")
    .option("-H, --header <header>", 'a header, as "Name: value"', collect)
    .option("--count <n>", "how many times it may run", wholeNumber(1, 10_000))
    .option("--reason <text>", "why, for the approver")
    .option("--run-on-approval", "have the gateway send it once it is approved")
    .action(async (upstream: string, method: string, target: string, flags: ProposalFlags) => {
      const [path, query] = target.split(/\?(.*)/s);
      const body = readData(flags.data);
      const request = { upstream, method, path, query, headers: headersOf(flags), body };
      const record = await connect().post<ActionRecord>("/actions", {
        request,
        execution_count: flags.count,
        reason: flags.reason,
        run: flags.runOnApproval ? "on_approval" : undefined,
      });
      showAction(record);
      if (record.status === "blocked" || record.status === "denied") process.exitCode = 1;
    });

  actions
    .command("execute <id>")
    .description("as its agent: send an approved action's stored request, and print the reply")
    .action(async (id: string) => {
      const reply = await connect().fetch(route`/gate/v1/actions/${id}/execute`, { method: "POST" });
      const result = {
        status: reply.status,
        receipt_id: reply.headers.get("countersign-receipt"),
        body: await reply.text(),
      };
      const words = `The upstream answered ${result.status} (receipt ${result.receipt_id}).\n${result.body}`;
      if (reply.status >= 400) throw new Failure(words, 1, result);
      show(result, () => words);
    });

  actions
    .command("cancel <id>")
    .description("as its agent: cancel an action")
    .action(async (id: string) =>
      show(await connect().post(route`/actions/${id}/cancel`), () => `${id} is cancelled.`),
    );
}
