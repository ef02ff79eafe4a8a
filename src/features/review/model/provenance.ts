import { hashJson } from "../../../kernel/model/hash.ts";
import { getMember, isJsonObject, type Json, type JsonObject } from "../../../kernel/model/json/value.ts";
import { type TrustedKeys, verifySignature } from "../../../kernel/model/token/signing.ts";
import { PARTS, type PacketPart, signatureSchema } from "./packet.ts";
import { type CheckedStatement, signedText } from "./statements.ts";

/** An approval's action is signed apart from its terms, so that an edit shows in the control that it concerns. */
export type SignedPart = PacketPart | "approved_action";

/** What a packet's signature says: who wrote it, and what has changed since. It passes no control. */
export interface Provenance {
  /** The trusted key that signed it. */
  author: string | null;
  /** Why there is no author. */
  problem: string | null;
  edited: SignedPart[];
  witnessed: ReadonlySet<string>;
  /** Taken from any signature, trusted or not, since it can only count against the packet. */
  failed: string[];
}

export function partHashes(packet: JsonObject): Map<SignedPart, string> {
  const parts = new Map<SignedPart, Json | undefined>(PARTS.map((part) => [part, getMember(packet, part)]));
  const approval = parts.get("approval");
  if (isJsonObject(approval)) {
    const { action = null, action_hash = null, ...terms } = approval;
    parts.set("approval", terms).set("approved_action", { action, action_hash });
  }
  return new Map([...parts].flatMap(([name, part]) => (part === undefined ? [] : [[name, hashJson(part)]])));
}

export function provenanceOf(packet: JsonObject, keys: TrustedKeys): Provenance {
  const given = getMember(packet, "signature") ?? null;
  const failed = signatureSchema.shape.failed.safeParse(isJsonObject(given) && given.failed).data ?? [];
  const anonymous = (problem: string): Provenance => ({
    author: null,
    problem,
    edited: [],
    witnessed: new Set(),
    failed,
  });
  if (given === null) return anonymous("The packet is not signed.");
  const signature = signatureSchema.safeParse(given).data;
  if (!signature) return anonymous("The packet's signature is malformed.");
  const key = keys.get(signature.kid);
  if (!key) return anonymous("The packet is signed with a key that is not among the trusted ones.");
  if (!verifySignature(key, signedText(signature), signature.signature))
    return anonymous("The packet's signature does not verify.");
  const hashes = partHashes(packet);
  const names: SignedPart[] = [...PARTS, "approved_action"];
  return {
    author: signature.kid,
    problem: null,
    edited: names.filter((name) => hashes.get(name) !== signature.parts[name]),
    witnessed: new Set(signature.witnessed),
    failed,
  };
}

/** Whether a trusted author stands behind this part as it is now. */
export function vouchesFor({ author, edited }: Provenance, part: SignedPart): boolean {
  return author !== null && !edited.includes(part);
}

/** A statement is authentic by its own key, if that is trusted, or by the word of a trusted author who checked it. */
export function authenticate(
  statement: Json,
  provenance: Provenance,
  keys: TrustedKeys,
): CheckedStatement<object> {
  const hash = hashJson(statement);
  if (!isJsonObject(statement)) return { hash, authenticity: "forged" };
  const { kid, signature } = statement;
  if (typeof kid !== "string" || typeof signature !== "string") return { hash, authenticity: "forged" };
  const key = keys.get(kid);
  const holds = key ? verifySignature(key, signedText(statement), signature) : provenance.witnessed.has(hash);
  if (holds) return { hash, authenticity: "authentic" };
  return { hash, authenticity: key || provenance.author !== null ? "forged" : "unknown" };
}
