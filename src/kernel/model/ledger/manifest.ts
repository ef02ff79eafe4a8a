import * as z from "zod";
import { hashJson } from "../hash.ts";
import type { JsonObject } from "../json/value.ts";
import { type Signer, type TrustedKeys, verifySignature } from "../token/signing.ts";
import { untrustedKey } from "./check-entry.ts";
import { type Checkpoint, openCheckpoint } from "./checkpoint.ts";
import { Flaw, hashOfSigned, shaped } from "./export-line.ts";

const EXPORT_FORMAT = 1;

const text = z.string();
const count = z.int().min(0);

const manifestSchema = z.object({
  format: z.literal(EXPORT_FORMAT),
  gateway: text,
  exported_at: text,
  /** The period, if one was asked for. */
  since: text.optional(),
  until: text.optional(),
  ledgers: z.array(
    z.object({ ledger: text, from: count.optional(), size: count, head: text.nullable(), checkpoint: text }),
  ),
  /** How many lines of each kind there are, if they were asked for. */
  actions: count.optional(),
  policies: count.optional(),
  kid: text,
  manifest_hash: text,
  signature: text,
});

const manifestLineSchema = z.strictObject({ manifest: manifestSchema });

/** An export's last line. Without it, a cut tail or a missing ledger would still verify. */
export type Manifest = z.infer<typeof manifestSchema>;

export function sealManifest(
  facts: Omit<Manifest, "format" | "kid" | "manifest_hash" | "signature">,
  signer: Signer,
): Manifest {
  const unsigned = { format: EXPORT_FORMAT, ...facts, kid: signer.kid } as const;
  const manifest_hash = hashJson(unsigned);
  return { ...unsigned, manifest_hash, signature: signer.sign(manifest_hash) };
}

/** Checks the manifest's own signature and those of its checkpoints, which come back in the order of its ledgers. */
export function openManifest(
  members: JsonObject,
  keys: TrustedKeys,
): { manifest: Manifest; checkpoints: Checkpoint[] } {
  const { manifest } = shaped(manifestLineSchema, members);
  const key = keys.get(manifest.kid);
  if (hashOfSigned(members.manifest, "manifest_hash") !== manifest.manifest_hash)
    throw new Flaw("The manifest was edited.");
  if (!key) throw new Flaw(untrustedKey("The manifest", manifest.kid));
  if (!verifySignature(key, manifest.manifest_hash, manifest.signature))
    throw new Flaw("The manifest's signature is wrong.");
  const checkpoints = manifest.ledgers.map(({ ledger, size, checkpoint: note }) => {
    const checkpoint = openCheckpoint(note, keys);
    if (checkpoint?.ledger === ledger && checkpoint.size === size) return checkpoint;
    throw new Flaw(`The manifest has no valid checkpoint for ${ledger}.`);
  });
  return { manifest, checkpoints };
}
