import * as z from "zod";
import { hashJson } from "../hash.ts";
import { parseJson } from "../json/parse.ts";
import { isJsonObject } from "../json/value.ts";
import { isRefusal } from "../refusal.ts";
import { quoted } from "../text.ts";
import { type TrustedKeys, verifySignature } from "../token/signing.ts";
import { entryHash, type LedgerHead } from "./entry.ts";
import { EXECUTION_STATUSES, intentHash, verificationHash } from "./receipt.ts";

const text = z.string();
const count = z.int().min(0);

const lineSchema = z.strictObject({
  entry: z.strictObject({
    ledger: text,
    index: count,
    receipt_hash: text,
    previous_hash: text.nullable(),
    current_hash: text,
    ledger_signature: text,
  }),
  receipt: z.object({
    intent_id: text,
    operation: text.nullable(),
    requester: text,
    requested_at: text,
    intent_hash: text,
    action_hash: text.nullable(),
    execution_status: z.enum(EXECUTION_STATUSES),
    verification_hash: text,
    kid: text,
    receipt_hash: text,
    signature: text,
  }),
});

const manifestLineSchema = z.strictObject({
  manifest: z.object({
    ledgers: z.array(z.object({ ledger: text, size: count, head: text.nullable() })),
    kid: text,
    manifest_hash: text,
    signature: text,
  }),
});

export interface ExportFault {
  line: number;
  ledger: string | null;
  index: number | null;
  problem: string;
}

export type ExportVerdict =
  { ok: true; entries: number; ledgers: LedgerHead[] } | ({ ok: false } & ExportFault);

type Fault = Omit<ExportFault, "line">;

function fault(problem: string, at?: { ledger: string; index: number }): Fault {
  return { ledger: at?.ledger ?? null, index: at?.index ?? null, problem };
}

function malformed(error: z.ZodError): Fault {
  const [issue] = error.issues;
  return fault(`${issue?.path.join(".") || "The line"} is malformed: ${issue?.message}.`);
}

/** The hash of every member as it stands in the file, but for the hash and signature themselves. */
function hashOfSigned(value: unknown, hashName: string): string | null {
  return isJsonObject(value) ? hashJson({ ...value, [hashName]: undefined, signature: undefined }) : null;
}

/** Checks an export line by line, holding only each ledger's head. */
export async function verifyExport(
  lines: AsyncIterable<string> | Iterable<string>,
  keys: TrustedKeys,
): Promise<ExportVerdict> {
  const heads = new Map<string, LedgerHead>();
  let line = 0;
  let entries = 0;
  let closed = false;
  for await (const raw of lines) {
    line++;
    const content = raw.trim();
    if (content === "") continue;
    if (closed) return { ok: false, line, ...fault("There is more after the manifest.") };
    const json = parseJson(content, "The line");
    if (isRefusal(json)) return { ok: false, line, ...fault(json.detail) };
    const members = isJsonObject(json.value) ? json.value : {};
    closed = "manifest" in members;
    const found = closed ? checkManifest(members, heads, keys) : checkEntry(members, heads, keys);
    if (found) return { ok: false, line, ...found };
    if (!closed) entries++;
  }
  if (!closed) return { ok: false, line, ...fault("The export ends without its manifest: it was cut off.") };
  return { ok: true, entries, ledgers: [...heads.values()] };
}

function checkEntry(
  members: Record<string, unknown>,
  heads: Map<string, LedgerHead>,
  keys: TrustedKeys,
): Fault | null {
  const parsed = lineSchema.safeParse(members);
  if (!parsed.success) return malformed(parsed.error);
  const { entry, receipt } = parsed.data;
  const bad = (problem: string): Fault => fault(problem, entry);
  const { size, head } = heads.get(entry.ledger) ?? { size: 0, head: null };
  const key = keys.get(receipt.kid);

  if (entry.index !== size)
    return bad(`Expected entry ${size} here: entries were dropped, repeated or reordered.`);
  if (hashOfSigned(members.receipt, "receipt_hash") !== receipt.receipt_hash) {
    return bad("The receipt was edited: it does not match its receipt_hash.");
  }
  if (!key)
    return bad(
      `The receipt is signed by the key ${quoted(receipt.kid)}, which is not among the trusted keys.`,
    );
  if (!verifySignature(key, receipt.receipt_hash, receipt.signature))
    return bad("The receipt's signature is wrong.");
  if (intentHash(receipt) !== receipt.intent_hash) return bad("The receipt's intent_hash is wrong.");
  if (verificationHash(receipt) !== receipt.verification_hash)
    return bad("The receipt's verification_hash is wrong.");
  if (entry.receipt_hash !== receipt.receipt_hash) return bad("The entry belongs to another receipt.");
  if (entry.previous_hash !== head)
    return bad("The entry's previous_hash does not link to the entry before it.");
  if (entryHash(entry) !== entry.current_hash)
    return bad("The entry was edited: it does not match its current_hash.");
  if (!verifySignature(key, entry.current_hash, entry.ledger_signature))
    return bad("The entry's signature is wrong.");

  heads.set(entry.ledger, { ledger: entry.ledger, size: size + 1, head: entry.current_hash });
  return null;
}

function checkManifest(
  members: Record<string, unknown>,
  heads: Map<string, LedgerHead>,
  keys: TrustedKeys,
): Fault | null {
  const parsed = manifestLineSchema.safeParse(members);
  if (!parsed.success) return malformed(parsed.error);
  const { manifest } = parsed.data;
  const key = keys.get(manifest.kid);
  if (hashOfSigned(members.manifest, "manifest_hash") !== manifest.manifest_hash)
    return fault("The manifest was edited.");
  if (!key || !verifySignature(key, manifest.manifest_hash, manifest.signature)) {
    return fault("The manifest is not signed by a trusted key.");
  }
  for (const { ledger, size, head } of manifest.ledgers) {
    const seen = heads.get(ledger) ?? { size: 0, head: null };
    const at = { ledger, index: Math.min(seen.size, size) };
    if (seen.size !== size)
      return fault(`The manifest lists ${size} entries, and the export has ${seen.size}.`, at);
    if (seen.head !== head) return fault("The ledger's last entry is not the one in the manifest.", at);
  }
  const listed = new Set(manifest.ledgers.map(({ ledger }) => ledger));
  const stray = [...heads.keys()].find((ledger) => !listed.has(ledger));
  return stray === undefined
    ? null
    : fault("The manifest does not list this ledger.", { ledger: stray, index: 0 });
}
