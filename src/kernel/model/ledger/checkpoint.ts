import type { Signer, TrustedKeys } from "../token/signing.ts";
import { isHash, type TreeHead } from "./merkle.ts";
import { openNote, signNote } from "./signed-note.ts";

/** A C2SP tlog-checkpoint. The ledger's name is both its origin and its key's name. */
export interface Checkpoint extends TreeHead {
  ledger: string;
}

export function signCheckpoint({ ledger, size, root }: Checkpoint, signer: Signer): string {
  return signNote(`${ledger}\n${size}\n${root}\n`, ledger, signer);
}

/** Null unless it is well formed and one of the keys signed it. */
export function openCheckpoint(note: string, keys: TrustedKeys): Checkpoint | null {
  const ledger = note.slice(0, note.indexOf("\n"));
  const [, size = "", root = ""] = openNote(note, ledger, keys.values())?.split("\n") ?? [];
  return /^(0|[1-9]\d{0,14})$/.test(size) && isHash(root) ? { ledger, size: Number(size), root } : null;
}
