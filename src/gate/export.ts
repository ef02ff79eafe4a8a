import type { Home } from "../core/ids.ts";
import type { LedgerHead } from "../core/ledger/entry.ts";
import { sealManifest } from "../core/ledger/manifest.ts";
import { timestamp } from "../core/time.ts";
import { keyringOf } from "../state/keyring.ts";
import { askControl } from "../state/links.ts";
import { ask, type Visit } from "./visit.ts";

interface Exported {
  home: Home;
  head: LedgerHead;
}

async function shardHead(visit: Visit, shard: number): Promise<Exported> {
  await ask(visit, shard, "awaitSettled", null);
  return { home: shard, head: await ask(visit, shard, "ledgerHead", null) };
}

async function* lines(visit: Visit, ledgers: Exported[]): AsyncGenerator<Uint8Array> {
  const encoder = new TextEncoder();
  for (const { home, head } of ledgers) {
    for (let from = 0; from < head.size; ) {
      const range = { from, until: head.size };
      const page = await (home === "control"
        ? askControl(visit.links, "exportPage", range)
        : ask(visit, home, "exportPage", range));
      yield encoder.encode(page.text);
      from = page.next;
    }
  }
  const facts = {
    gateway: visit.directory.policy.gateway,
    exported_at: timestamp(visit.requestedAt),
    ledgers: ledgers.map(({ head }) => head),
  };
  yield encoder.encode(`${JSON.stringify({ manifest: sealManifest(facts, keyringOf(visit.env).signer) })}\n`);
}

/** Every ledger up to its head as it is now. If it fails midway it lacks its manifest, and so does not verify. */
export async function exportLedgers(visit: Visit): Promise<ReadableStream<Uint8Array>> {
  const shards = await Promise.all(visit.directory.shards.map((shard) => shardHead(visit, shard)));
  const control: Exported = { home: "control", head: await askControl(visit.links, "ledgerHead", null) };
  const pages = lines(visit, [control, ...shards]);
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await pages.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
  });
}
