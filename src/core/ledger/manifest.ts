import { hashJson } from "../hash.ts";
import type { Signer } from "../token/signing.ts";
import type { LedgerHead } from "./entry.ts";

export const EXPORT_FORMAT = 1;

/** An export's last line. Without it, a cut tail or a missing ledger would still verify. */
export interface Manifest {
  format: number;
  gateway: string;
  exported_at: string;
  ledgers: LedgerHead[];
  kid: string;
  manifest_hash: string;
  signature: string;
}

export function sealManifest(
  facts: Pick<Manifest, "gateway" | "exported_at" | "ledgers">,
  signer: Signer,
): Manifest {
  const unsigned = { format: EXPORT_FORMAT, ...facts, kid: signer.kid };
  const manifest_hash = hashJson(unsigned);
  return { ...unsigned, manifest_hash, signature: signer.sign(manifest_hash) };
}
