import { isJsonObject } from "../../../kernel/model/json/value.ts";
import type { ReceiptCheck } from "../../../kernel/model/ledger/check-entry.ts";
import { type Checkpoint, openCheckpoint } from "../../../kernel/model/ledger/checkpoint.ts";
import { Flaw, parseLine } from "../../../kernel/model/ledger/export-line.ts";
import { openManifest } from "../../../kernel/model/ledger/manifest.ts";
import { checkProof, noteOf, PROOF_HEADER, type Proved } from "../../../kernel/model/ledger/proof.ts";
import { type ExportSummary, verifyExport } from "../../../kernel/model/ledger/verify.ts";
import type { TrustedKeys } from "../../../kernel/model/token/signing.ts";
import { Failure, wrongUse } from "../failure.ts";
import type { CliFeature } from "../features.ts";
import { readJwks } from "../jwks.ts";
import { jsonText, show } from "../output.ts";
import { fileLines, peek } from "./lines.ts";
import { Progress } from "./progress.ts";

/** A proof or a checkpoint has far fewer, and a file that has more is not read into memory. */
const MAX_SMALL_FILE_LINES = 1000;

export interface VerifyFlags {
  keys: string;
  since?: string;
}

async function allOf(lines: AsyncIterable<string>): Promise<string[]> {
  const all: string[] = [];
  for await (const line of lines) {
    if (all.push(line) > MAX_SMALL_FILE_LINES)
      throw new Flaw("It is not an export, a proof or a checkpoint.");
  }
  return all;
}

/** What an export, a proof or a bare checkpoint commits the gateway to. Only its signatures are checked. */
async function checkpointsIn(path: string, keys: TrustedKeys, checks: ReceiptCheck[]): Promise<Checkpoint[]> {
  const { first, all } = await peek(fileLines(path));
  if (first === PROOF_HEADER) return [checkProof(await allOf(all), keys, checks).checkpoint];
  if (!first.startsWith("{")) {
    const checkpoint = openCheckpoint(noteOf(await allOf(all)), keys);
    if (!checkpoint)
      throw new Flaw("It is not an export, a proof or a checkpoint that a trusted key signed.");
    return [checkpoint];
  }
  let last = "";
  for await (const line of all) last = line.trim() || last;
  const members = parseLine(last);
  if (!("manifest" in members)) throw new Flaw("It ends without its manifest.");
  return openManifest(members, keys).checkpoints;
}

function failure(where: string, error: unknown): unknown {
  if (!(error instanceof Flaw)) return error;
  const { at, message: problem } = error;
  const verdict = { ok: false, ledger: at?.ledger ?? null, index: at?.index ?? null, problem };
  return new Failure(`FAILED in ${where}: ${problem}`, 1, verdict);
}

function passkeyLines(assertions: number, areEnrolled: boolean): string[] {
  if (assertions === 0) return [];
  return areEnrolled
    ? [`${assertions} passkey assertions match their enrolments.`]
    : [`${assertions} passkey assertions are valid. Only a full export shows whose passkeys they are.`];
}

function proofText({ index, checkpoint, receipt, action, passkey_assertions }: Proved): string {
  return [
    `OK: ${isJsonObject(receipt) && receipt.id} is entry ${index} of ${checkpoint.ledger}, in a signed checkpoint of ${checkpoint.size} entries.`,
    ...passkeyLines(passkey_assertions, false),
    `\nReceipt: ${jsonText(receipt)}`,
    action === null ? "\nThe proof holds no action." : `\nAction: ${jsonText(action)}`,
  ].join("\n");
}

function exportText(summary: ExportSummary, earlier: Checkpoint[], { since }: VerifyFlags): string {
  const { entries, ledgers, actions, policies, exported_at } = summary;
  const isPeriod = summary.since !== null || summary.until !== null;
  return [
    `OK: ${entries} entries in ${ledgers.length} ledgers are signed, linked and complete.`,
    isPeriod
      ? `They are those from ${summary.since ?? "the start"} until ${summary.until ?? exported_at}.`
      : `They were exported at ${exported_at}.`,
    ...(actions + policies > 0
      ? [`Its actions (${actions}) and policies (${policies}) match their receipts.`]
      : []),
    ...passkeyLines(summary.passkey_assertions, summary.passkeys_enrolled),
    since
      ? `History has only grown since ${since}, in ${earlier.map(({ ledger }) => ledger).join(", ")}.`
      : "Whoever holds the signing key could have rewritten all of it. To rule that out, add --since with an earlier export.",
    ...summary.warnings.map((warning) => `Warning: ${warning}`),
  ].join("\n");
}

/** Checks an export, a proof or a feature's own file, offline. */
export async function verifyFile(path: string, flags: VerifyFlags, features: CliFeature[]): Promise<void> {
  const { since } = flags;
  const keys = readJwks(flags.keys);
  const checks = features.flatMap(({ receiptCheck }) => receiptCheck ?? []);
  const earlier = since
    ? await checkpointsIn(since, keys, checks).catch((error) => Promise.reject(failure(since, error)))
    : [];
  const progress = new Progress("Verifying", "MB");
  try {
    const { first, all } = await peek(fileLines(path, progress));
    if (first === PROOF_HEADER) {
      if (since)
        throw wrongUse("--since needs an export. To tie a proof to one: verify EXPORT --since PROOF");
      const proved = checkProof(await allOf(all), keys, checks);
      show({ ok: true, ...proved }, () => proofText(proved));
      return;
    }
    for (const feature of features) if (await feature.verifyOwnFile?.(first, path, flags)) return;
    const verdict = await verifyExport(all, keys, earlier, checks).finally(() => progress.clear());
    if (!verdict.ok) {
      const entry = verdict.ledger === null ? "" : `, entry ${verdict.index} of ${verdict.ledger}`;
      throw new Failure(`FAILED at line ${verdict.line}${entry}: ${verdict.problem}`, 1, verdict);
    }
    show(verdict, () => exportText(verdict, earlier, flags));
  } catch (error) {
    throw failure(path, error);
  }
}
