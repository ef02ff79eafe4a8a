import type { Home } from "../core/ids.ts";
import type { Start } from "../core/ledger/chain.ts";
import { sealManifest } from "../core/ledger/manifest.ts";
import type { Receipt } from "../core/ledger/receipt.ts";
import { isRefusal } from "../core/refusal.ts";
import { timestamp } from "../core/time.ts";
import { keyringOf } from "../state/keyring.ts";
import { exportLine } from "../state/ledger/archive.ts";
import type { Period } from "../state/ledger/excerpt.ts";
import type { LedgerRow } from "../state/ledger/ledger.ts";
import { askControl } from "../state/links.ts";
import { logFault } from "../state/log.ts";
import { excerpts, type HomedExcerpt } from "./ledgers.ts";
import { actionLine } from "./receipts.ts";
import { ask, type Visit } from "./visit.ts";

export interface ExportRequest extends Period {
  actions: boolean;
  policies: boolean;
}

interface Included {
  actions: number;
  policyHashes: Set<string | null>;
}

function jsonLine(value: object): string {
  return `${JSON.stringify(value)}\n`;
}

async function* pages(visit: Visit, excerpt: HomedExcerpt, withKept: boolean): AsyncGenerator<LedgerRow[]> {
  const { home, size: until } = excerpt;
  const read = withKept ? "ledgerRows" : "signedRows";
  for (let { from } = excerpt; from < until; ) {
    const rows = await (home === "control"
      ? askControl(visit.links, read, { from, until })
      : ask(visit, home, read, { from, until }));
    if (rows[0]?.position !== from) throw new Error(`${excerpt.ledger} has no entry ${from}.`);
    yield rows;
    from += rows.length;
  }
}

/** An export that has begun cannot be refused, so it waits for room as long as that takes. */
async function actionLineInTurn(visit: Visit, home: Home, row: LedgerRow): Promise<string> {
  for (;;) {
    const line = await actionLine(visit, home, row).finally(() => visit.room.release());
    if (!isRefusal(line)) return line;
  }
}

/** A large action is sent on by itself, so that a page of them is never held at once. */
async function* withActions(
  visit: Visit,
  home: Home,
  rows: LedgerRow[],
  included: Included,
): AsyncGenerator<string> {
  for (const row of rows) {
    const action = await actionLineInTurn(visit, home, row);
    if (action) included.actions++;
    yield exportLine(row) + action;
  }
}

async function* lines(visit: Visit, ledgers: HomedExcerpt[], request: ExportRequest): AsyncGenerator<string> {
  const included: Included = { actions: 0, policyHashes: new Set() };
  for (const excerpt of ledgers) {
    const { home, ledger, from, previousHash, frontier } = excerpt;
    const start: Start = { ledger, index: from, previous_hash: previousHash, frontier };
    if (from > 0) yield jsonLine({ start });
    for await (const rows of pages(visit, excerpt, request.actions)) {
      if (request.actions) yield* withActions(visit, home, rows, included);
      else yield rows.map(exportLine).join("");
      for (const row of request.policies ? rows : []) {
        const { policy_hash }: Receipt = JSON.parse(row.receipt);
        included.policyHashes.add(policy_hash);
      }
    }
  }
  let policies = 0;
  for (const hash of included.policyHashes) {
    const stored = hash && (await askControl(visit.links, "policyByHash", { hash }));
    if (!stored) continue;
    yield jsonLine({ policy: { hash, text: stored.text } });
    policies++;
  }
  const facts = {
    gateway: visit.directory.policy.gateway,
    exported_at: timestamp(visit.requestedAt),
    since: request.since,
    until: request.until,
    ledgers: ledgers.map(({ ledger, from, size, head, checkpoint }) => ({
      ledger,
      from: from || undefined,
      size,
      head,
      checkpoint,
    })),
    actions: request.actions ? included.actions : undefined,
    policies: request.policies ? policies : undefined,
  };
  yield jsonLine({ manifest: sealManifest(facts, keyringOf(visit.env).signer) });
}

/** Every ledger up to its head as it is now. If it fails midway it lacks its manifest, and so does not verify. */
export async function exportLedgers(
  visit: Visit,
  request: ExportRequest,
): Promise<{ entries: number; body: ReadableStream<Uint8Array> }> {
  const ledgers = await excerpts(visit, { since: request.since, until: request.until });
  const texts = lines(visit, ledgers, request);
  const encoder = new TextEncoder();
  const body = new ReadableStream({
    async pull(controller) {
      const { done, value } = await texts.next().catch((error) => {
        logFault("ledger.export", error);
        throw error;
      });
      if (done) controller.close();
      else controller.enqueue(encoder.encode(value));
    },
  });
  return { entries: ledgers.reduce((sum, { from, size }) => sum + size - from, 0), body };
}
