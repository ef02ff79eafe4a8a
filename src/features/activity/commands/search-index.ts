import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { type Client, connect, type Page, showList } from "../../../app/cli/client.ts";
import { HELP_GROUPS } from "../../../app/cli/command-tree.ts";
import { Failure } from "../../../app/cli/failure.ts";
import { type Columns, confirm } from "../../../app/cli/output.ts";
import { MINUTE, SECOND } from "../../../kernel/model/time.ts";
import type { IndexProgress } from "../index-progress.ts";

const STALLED_AFTER = 2 * MINUTE;

const INDEX_COLUMNS: Columns<IndexProgress> = {
  LEDGER: ({ ledger }) => ledger,
  ENTRIES: ({ size }) => size,
  INDEXED: ({ size, indexed }) => (indexed > size ? `${indexed} (ahead: rebuild the index)` : indexed),
};

const showIndex = (): Promise<void> => showList("/index", INDEX_COLUMNS, "There is no ledger.");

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
    const items = await read();
    if (items.some(({ emptying }) => emptying)) movedAt = Date.now();
    const now = items.reduce((sum, one) => sum + Math.min(one.indexed, goals.get(one.ledger) ?? 0), 0);
    if (now === done) continue;
    [done, movedAt] = [now, Date.now()];
    console.error(`Indexed ${done} of ${total} entries.`);
  }
}

export function addIndexCommands(program: Command): void {
  const index = program
    .command("index")
    .description("check and rebuild the search index")
    .helpGroup(HELP_GROUPS.run);

  index
    .command("status", { isDefault: true })
    .description("show how much of each ledger can be searched")
    .action(showIndex);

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
      await showIndex();
    });
}
