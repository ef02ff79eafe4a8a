import { signCheckpoint } from "../../src/kernel/model/ledger/checkpoint.ts";
import { sealManifest } from "../../src/kernel/model/ledger/manifest.ts";
import { leafHash, rootOf } from "../../src/kernel/model/ledger/merkle.ts";
import { verifyExport } from "../../src/kernel/model/ledger/verify.ts";
import { trustKeys } from "../../src/kernel/model/token/signing.ts";
import { readKeyring } from "../../src/kernel/runtime/keyring.ts";
import { digestOf } from "./workload.ts";
import { BUDGET, env, storages } from "./world.ts";

const MAY_LACK_A_RECEIPT = ["unavailable", "unknown_caller"];

function* bound({ received, granted }) {
  for (const { url, body, call } of received) {
    if (url !== "https://pay.example/refunds" || body !== call.body)
      yield `bound: ${body} is not what was sent`;
    if (JSON.parse(body).amount > 100 && !granted.has(body)) yield `bound: ${body} ran without a grant`;
  }
}

function* atMostOnce({ received, granted }) {
  for (const [body, runs] of Map.groupBy(received, ({ body }) => body)) {
    if (runs.length > (granted.get(body) ?? 1)) yield `at most once: ${body} ran ${runs.length} times`;
  }
  if (received.filter(({ call }) => call.agent === "a2").length > BUDGET)
    yield "at most once: the budget was overspent";
}

function* stoppable({ admissions, stops }) {
  for (const { agent, at } of admissions.values()) {
    const stop = stops.find(({ agents, from, until }) => agents.includes(agent) && from < at && at < until);
    if (stop)
      yield `stoppable: ${agent} was admitted ${Math.round(at - stop.from)} ms after "${stop.kind}" was acknowledged`;
  }
}

function* recorded({ calls, received, acknowledged }, receipts) {
  const ids = new Set(receipts.map(({ id }) => id));
  for (const [body, runs] of Map.groupBy(received, ({ body }) => body)) {
    const digest = digestOf(body);
    const own = receipts.filter(
      (one) => one.request_digest === digest && one.operation === "pay.refund" && !one.supersedes,
    );
    if (own.filter((one) => one.execution_status !== "not_executed").length < runs.length)
      yield `recorded: ${body} ran without a receipt`;
  }
  for (const { outcome, body } of calls) {
    if (!outcome || MAY_LACK_A_RECEIPT.includes(outcome.refused)) continue;
    if (!ids.has(outcome.receiptId ?? outcome.headers?.get("countersign-receipt")))
      yield `recorded: the answer to ${body} has no receipt`;
  }
  for (const id of acknowledged) if (!ids.has(id)) yield `recorded: the acknowledged change ${id} is lost`;
}

function* closedOnDoubt({ received }) {
  for (const { call } of received) {
    const code = call.outcome?.refused;
    if (code && code !== "outcome_unknown")
      yield `closed on doubt: ${call.body} ran, and its agent was told ${code}`;
  }
}

function* chained(ledgers) {
  for (const rows of ledgers) {
    const entries = rows.map(({ entry }) => JSON.parse(entry));
    const isLinked = ({ index, previous_hash }, at) =>
      index === at && previous_hash === (entries[at - 1]?.current_hash ?? null);
    if (!entries.every(isLinked)) yield "recorded: a chain is broken";
    if (rows.some(({ receipt }) => JSON.parse(receipt).operation === "gate.restore.detect"))
      yield "recorded: a fault was taken for a restore";
  }
}

async function signed(ledgers) {
  const { signer, published } = readKeyring(env);
  const heads = ledgers
    .filter((rows) => rows.length > 0)
    .map((rows) => {
      const hashes = rows.map(({ entry }) => JSON.parse(entry).current_hash);
      const tree = { ledger: JSON.parse(rows[0].entry).ledger, size: rows.length };
      const checkpoint = signCheckpoint({ ...tree, root: rootOf(hashes.map(leafHash)) }, signer);
      return { ...tree, head: hashes.at(-1), checkpoint };
    });
  const manifest = sealManifest(
    { gateway: "acme", exported_at: new Date().toISOString(), ledgers: heads },
    signer,
  );
  const lines = ledgers.flat().map(({ entry, receipt }) => `{"entry":${entry},"receipt":${receipt}}`);
  const verdict = await verifyExport(
    [...lines, JSON.stringify({ manifest })],
    trustKeys({ keys: published }),
  );
  return verdict.ok ? [] : [`recorded: ${verdict.problem}`];
}

/** What a finished run broke of the design's promises 1 to 5. Signatures take most of the time, so checking them is optional. */
export async function brokenPromises(history, { signatures }) {
  const ledgers = Object.values(storages).map((storage) =>
    storage.read("SELECT entry, receipt FROM entries ORDER BY position"),
  );
  const receipts = ledgers.flat().map(({ receipt }) => JSON.parse(receipt));
  return [
    ...bound(history),
    ...atMostOnce(history),
    ...stoppable(history),
    ...recorded(history, receipts),
    ...chained(ledgers),
    ...closedOnDoubt(history),
    ...(signatures ? await signed(ledgers) : []),
  ];
}
