import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { type Client, connect, type Page, route } from "../../../app/cli/client.ts";
import { Failure } from "../../../app/cli/failure.ts";
import { type Cell, confirm, show, table } from "../../../app/cli/output.ts";
import { MINUTE, SECOND } from "../../../kernel/model/time.ts";
import type { ReceiverStatus } from "../../notifications/outbox.ts";
import type { TestResult } from "../../notifications/receivers.ts";
import type { IndexProgress } from "../rebuild.ts";

const STALLED_AFTER = 2 * MINUTE;

const INDEX_COLUMNS: Record<string, (progress: IndexProgress) => Cell> = {
  LEDGER: ({ ledger }) => ledger,
  ENTRIES: ({ size }) => size,
  INDEXED: ({ size, indexed }) => (indexed > size ? `${indexed} (ahead: rebuild the index)` : indexed),
};

const RECEIVER_COLUMNS: Record<string, (status: ReceiverStatus) => Cell> = {
  RECEIVER: ({ id }) => id,
  WAITING: ({ waiting }) => waiting,
  DELIVERED: ({ delivered }) => delivered,
  DROPPED: ({ dropped }) => dropped,
  "LAST DELIVERED": ({ last_delivered_at }) => last_delivered_at,
  "LAST FAILURE": ({ last_failure }) => last_failure && `${last_failure.at} ${last_failure.error}`,
};

async function showIndex(client: Client): Promise<void> {
  const page = await client.get<Page<IndexProgress>>("/index");
  show(page, () => table(page.items, INDEX_COLUMNS, "There is no ledger."));
}

/** Waits for the entries that the ledgers hold now. Under traffic there are always newer ones. */
async function awaitIndex(client: Client): Promise<void> {
  const read = async (): Promise<IndexProgress[]> => (await client.get<Page<IndexProgress>>("/index")).items;
  const goals = new Map((await read()).map(({ ledger, size }) => [ledger, size]));
  const total = [...goals.values()].reduce((sum, size) => sum + size, 0);
  let [done, movedAt] = [0, Date.now()];
  while (done < total) {
    if (Date.now() - movedAt > STALLED_AFTER)
      throw new Failure(`The index has stopped at ${done} of ${total} entries. The gateway's log says why.`);
    await sleep(SECOND);
    const now = (await read()).reduce(
      (sum, one) => sum + Math.min(one.indexed, goals.get(one.ledger) ?? 0),
      0,
    );
    if (now === done) continue;
    [done, movedAt] = [now, Date.now()];
    console.error(`Indexed ${done} of ${total} entries.`);
  }
}

function addIndexCommands(program: Command): void {
  const index = program.command("index").description("check and rebuild the search index");

  index
    .command("status", { isDefault: true })
    .description("show how much of each ledger can be searched")
    .action(() => showIndex(connect()));

  index
    .command("rebuild")
    .description("empty the index and fill it again from the ledgers; calls go on meanwhile")
    .option("--no-wait", "return at once; the gateway carries on by itself")
    .option("-y, --yes", "do not ask")
    .action(async (flags: { wait: boolean; yes?: boolean }) => {
      const client = connect();
      await confirm("Searches will miss receipts until the index is full again. Rebuild it?", flags);
      await client.post("/index/rebuild");
      if (flags.wait) await awaitIndex(client);
      await showIndex(client);
    });
}

function addNotificationCommands(program: Command): void {
  const notifications = program.command("notifications").description("check webhooks and Slack messages");

  notifications
    .command("status", { isDefault: true })
    .description("show what each receiver has taken, and what still waits for it")
    .action(async () => {
      const page = await connect().get<Page<ReceiverStatus>>("/receivers");
      show(page, () => table(page.items, RECEIVER_COLUMNS, "The policy has no notifications.receivers."));
    });

  notifications
    .command("test <receiver>")
    .description("send a test message now")
    .action(async (id: string) => {
      const result = await connect().post<TestResult>(route`/receivers/${id}/test`);
      if (result.error !== null) throw new Failure(result.error, 1, result);
      show(result, () => `${id} took the test message.`);
    });
}

export function addActivityCommands(program: Command): void {
  addIndexCommands(program);
  addNotificationCommands(program);
}
