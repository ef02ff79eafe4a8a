import { Buffer } from "node:buffer";
import type { Json } from "../json/value.ts";
import type { TrustedKeys } from "../token/signing.ts";
import { checkActionLine, checkEntryLine, type ReceiptCheck } from "./check-entry.ts";
import { type Checkpoint, openCheckpoint } from "./checkpoint.ts";
import { Flaw, parseLine } from "./export-line.ts";
import { leafHash, provesInclusion } from "./merkle.ts";
import { PasskeyCheck } from "./passkey-check.ts";

export const PROOF_HEADER = "c2sp.org/tlog-proof@v1";

export interface ProofParts {
  /** The entry's line of an export, and then its action's if there is one. */
  lines: string;
  index: number;
  path: string[];
  checkpoint: string;
}

/** A C2SP tlog-proof, whose `extra` holds what is proved. */
export function writeProof({ lines, index, path, checkpoint }: ProofParts): string {
  const extra = `extra ${Buffer.from(lines).toString("base64")}`;
  return [PROOF_HEADER, extra, `index ${index}`, ...path, "", checkpoint].join("\n");
}

/** The signed note in these lines, whatever an editor or a mail program did to their ends and to blank lines. */
export function noteOf(lines: string[]): string {
  const filled = lines.map((line) => line.trim()).filter(Boolean);
  const signatures = filled.findIndex((line) => line.startsWith("— "));
  return `${filled.toSpliced(signatures, 0, "").join("\n")}\n`;
}

function readProof(text: string[]): ProofParts {
  const [header, extra = "", index = "", ...rest] = text.map((line) => line.trim()).filter(Boolean);
  // A checkpoint's text is three lines, and its signatures follow.
  const noteStart = rest.findIndex((line) => line.startsWith("— ")) - 3;
  if (header !== PROOF_HEADER || !/^extra [A-Za-z0-9+/]+=*$/.test(extra) || !/^index \d{1,15}$/.test(index))
    throw new Flaw('The proof does not begin with its header, an "extra" line and an "index" line.');
  if (noteStart < 0) throw new Flaw("The proof ends without a signed checkpoint.");
  return {
    lines: Buffer.from(extra.slice("extra ".length), "base64").toString(),
    index: Number(index.slice("index ".length)),
    path: rest.slice(0, noteStart),
    checkpoint: noteOf(rest.slice(noteStart)),
  };
}

export interface Proved {
  index: number;
  checkpoint: Checkpoint;
  receipt: Json;
  /** Null when it was no longer kept, or the receipt has none. */
  action: Json;
  /** Their enrolments are in Control's ledger, which a proof does not hold. */
  passkey_assertions: number;
}

/** Throws a `Flaw` unless the receipt is signed, and is in the ledger that the checkpoint signs. */
export function checkProof(text: string[], keys: TrustedKeys, checks: ReceiptCheck[] = []): Proved {
  const { lines, index, path, ...parts } = readProof(text);
  const [entryLine = {}, actionLine, surplus] = lines.trimEnd().split("\n").map(parseLine);
  const checked = checkEntryLine(entryLine, keys, checks);
  const { entry } = checked;
  if (actionLine) checkActionLine(actionLine, checked);
  if (surplus) throw new Flaw("The proof holds more than an entry and its action.", entry);
  const checkpoint = openCheckpoint(parts.checkpoint, keys);
  if (!checkpoint) throw new Flaw("The checkpoint is not signed by a trusted key.", entry);
  const isPlaced = checkpoint.ledger === entry.ledger && index === entry.index;
  if (!isPlaced || !provesInclusion(leafHash(entry.current_hash), index, checkpoint, path))
    throw new Flaw("The proof does not lead from the entry to the checkpoint.", entry);
  const passkeys = new PasskeyCheck<null>();
  const problem = passkeys.feed(entryLine.receipt, null);
  if (problem) throw new Flaw(problem, entry);
  return {
    index,
    checkpoint,
    receipt: entryLine.receipt ?? null,
    action: actionLine?.action ?? null,
    passkey_assertions: passkeys.checked,
  };
}
