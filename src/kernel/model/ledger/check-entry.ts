import * as z from "zod";
import { hashJson } from "../hash.ts";
import type { JsonObject } from "../json/value.ts";
import { quoted } from "../text.ts";
import { type TrustedKeys, verifySignature } from "../token/signing.ts";
import { entryHash } from "./entry.ts";
import { Flaw, hashOfSigned, shaped } from "./export-line.ts";
import { EXECUTION_STATUSES, intentHash, verificationHash } from "./receipt.ts";

const text = z.string();

const entryLineSchema = z.strictObject({
  entry: z.strictObject({
    ledger: text,
    index: z.int().min(0),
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
    recorded_at: text,
    intent_hash: text,
    action_hash: text.nullable(),
    policy_hash: text.nullable(),
    execution_status: z.enum(EXECUTION_STATUSES),
    verification_hash: text,
    details: z.unknown(),
    kid: text,
    receipt_hash: text,
    signature: text,
  }),
});

const actionLineSchema = z.strictObject({ action: z.record(text, z.unknown()) });

export type EntryLine = z.infer<typeof entryLineSchema>;

/** A feature's check of what it keeps in a receipt's `details`. Gives the problem, if there is one. */
export type ReceiptCheck = (receipt: EntryLine["receipt"]) => string | null;

export function untrustedKey(what: string, kid: string): string {
  return `${what} is signed by the key ${quoted(kid)}, which is not among the trusted keys. If the gateway's key was rotated, get its keys again.`;
}

function problemOf({ entry, receipt }: EntryLine, members: JsonObject, keys: TrustedKeys): string | null {
  const key = keys.get(receipt.kid);
  if (hashOfSigned(members.receipt, "receipt_hash") !== receipt.receipt_hash)
    return "The receipt was edited: it does not match its receipt_hash.";
  if (!key) return untrustedKey("The receipt", receipt.kid);
  if (!verifySignature(key, receipt.receipt_hash, receipt.signature))
    return "The receipt's signature is wrong.";
  if (intentHash(receipt) !== receipt.intent_hash) return "The receipt's intent_hash is wrong.";
  if (verificationHash(receipt) !== receipt.verification_hash)
    return "The receipt's verification_hash is wrong.";
  if (entry.receipt_hash !== receipt.receipt_hash) return "The entry belongs to another receipt.";
  if (entryHash(entry) !== entry.current_hash)
    return "The entry was edited: it does not match its current_hash.";
  return verifySignature(key, entry.current_hash, entry.ledger_signature)
    ? null
    : "The entry's signature is wrong.";
}

/** All that an entry and its receipt show by themselves. Their place in the ledger is the caller's to check. */
export function checkEntryLine(members: JsonObject, keys: TrustedKeys, checks: ReceiptCheck[]): EntryLine {
  const place = entryLineSchema.shape.entry.safeParse(members.entry).data ?? null;
  const line = shaped(entryLineSchema, members, place);
  const problem = problemOf(line, members, keys) ?? checks.map((check) => check(line.receipt)).find(Boolean);
  if (problem) throw new Flaw(problem, line.entry);
  return line;
}

/** An action's line follows the entry whose receipt has its hash. */
export function checkActionLine(members: JsonObject, { entry, receipt }: EntryLine): void {
  shaped(actionLineSchema, members, entry);
  if (hashJson(members.action) !== receipt.action_hash)
    throw new Flaw("The action does not match its receipt's action_hash.", entry);
}
