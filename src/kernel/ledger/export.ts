import { ask, type CallerContext } from "../context.ts";
import type { Home } from "../model/ids.ts";
import type { Start } from "../model/ledger/chain.ts";
import { sealManifest } from "../model/ledger/manifest.ts";
import type { Receipt } from "../model/ledger/receipt.ts";
import { isRefusal } from "../model/refusal.ts";
import { timestamp } from "../model/time.ts";
import { logFault } from "../runtime/log.ts";
import { askControl } from "../runtime/stubs.ts";
import { excerpts, type HomedExcerpt } from "./all-ledgers.ts";
import { exportLine } from "./archive.ts";
import type { Period } from "./excerpt.ts";
import type { LedgerRow } from "./ledger.ts";
import { actionLine } from "./receipts.ts";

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

async function* pages(
  context: CallerContext,
  excerpt: HomedExcerpt,
  withKept: boolean,
): AsyncGenerator<LedgerRow[]> {
  const { home, size: until } = excerpt;
  const read = withKept ? "ledgerRows" : "signedRows";
  for (let { from } = excerpt; from < until; ) {
    const rows = await (home === "control"
      ? askControl(context.stubs, read, { from, until })
      : ask(context, home, read, { from, until }));
    if (rows[0]?.position !== from) throw new Error(`${excerpt.ledger} has no entry ${from}.`);
    yield rows;
    from += rows.length;
  }
}

/** An export that has begun cannot be refused, so it waits for memory as long as that takes. */
async function actionLineInTurn(context: CallerContext, home: Home, row: LedgerRow): Promise<string> {
  for (;;) {
    const line = await actionLine(context, home, row).finally(() => context.memory.release());
    if (!isRefusal(line)) return line;
  }
}

/** A large action is sent on by itself, so that a page of them is never held at once. */
async function* withActions(
  context: CallerContext,
  home: Home,
  rows: LedgerRow[],
  included: Included,
): AsyncGenerator<string> {
  for (const row of rows) {
    const action = await actionLineInTurn(context, home, row);
    if (action) included.actions++;
    yield exportLine(row) + action;
  }
}

async function* lines(
  context: CallerContext,
  ledgers: HomedExcerpt[],
  request: ExportRequest,
): AsyncGenerator<string> {
  const included: Included = { actions: 0, policyHashes: new Set() };
  for (const excerpt of ledgers) {
    const { home, ledger, from, previousHash, frontier } = excerpt;
    const start: Start = { ledger, index: from, previous_hash: previousHash, frontier };
    if (from > 0) yield jsonLine({ start });
    for await (const rows of pages(context, excerpt, request.actions)) {
      if (request.actions) yield* withActions(context, home, rows, included);
      else yield rows.map(exportLine).join("");
      for (const row of request.policies ? rows : []) {
        const { policy_hash }: Receipt = JSON.parse(row.receipt);
        included.policyHashes.add(policy_hash);
      }
    }
  }
  let policies = 0;
  for (const hash of included.policyHashes) {
    const stored = hash && (await askControl(context.stubs, "policyByHash", { hash }));
    if (!stored) continue;
    yield jsonLine({ policy: { hash, text: stored.text } });
    policies++;
  }
  const facts = {
    gateway: context.snapshot.policy.gateway,
    exported_at: timestamp(context.requestedAt),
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
  yield jsonLine({ manifest: sealManifest(facts, context.keyring().signer) });
}

/** Every ledger up to its head as it is now. If it fails midway it lacks its manifest, and so does not verify. */
export async function exportLedgers(
  context: CallerContext,
  request: ExportRequest,
): Promise<{ entries: number; body: ReadableStream<Uint8Array> }> {
  const ledgers = await excerpts(context, { since: request.since, until: request.until });
  const texts = lines(context, ledgers, request);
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
