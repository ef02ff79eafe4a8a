import * as z from "zod";
import { Failure } from "../../../app/cli/failure.ts";
import { readJsonFile } from "../../../app/cli/files.ts";
import { readJwks } from "../../../app/cli/jwks.ts";
import { show } from "../../../app/cli/output.ts";
import { hashJson } from "../../../kernel/model/hash.ts";
import { parseJson } from "../../../kernel/model/json/parse.ts";
import { isRefusal } from "../../../kernel/model/refusal.ts";
import { ATTEST_OPERATION, attestationProblem, attestationSchema } from "../model/attestation.ts";
import { isAuthentic } from "../model/covered-calls.ts";
import { workText } from "./work-text.ts";

const text = z.string();
const sealedSchema = z.looseObject({
  operation: z.literal(ATTEST_OPERATION),
  details: z.unknown(),
  kid: text,
  receipt_hash: text,
  signature: text,
});

export interface CheckFlags {
  keys: string;
  payload?: string;
}

/** By its first line: an export's lines are whole objects, and none of them is a bare receipt. */
export function startsAttestation(firstLine: string): boolean {
  const json = parseJson(firstLine, "The line");
  return isRefusal(json) ? firstLine === "{" : sealedSchema.safeParse(json.value).success;
}

function failed(problem: string): Failure {
  return new Failure(`FAILED: ${problem}`, 1, { ok: false, problem });
}

/** Needs no gateway. A genuine attestation of rejected work fails too, so that a script cannot take it for a pass. */
export function checkAttestationFile(path: string, flags: CheckFlags): void {
  const keys = readJwks(flags.keys);
  const receipt = readJsonFile(path, sealedSchema, "an attestation");
  if (!isAuthentic(receipt, keys))
    throw failed("The attestation was edited, or is not signed by a trusted key.");
  const problem = attestationProblem(receipt);
  if (problem) throw failed(problem);
  const attestation = attestationSchema.parse(receipt.details);
  const payloadHash = flags.payload && hashJson(readJsonFile(flags.payload, z.unknown(), "JSON"));
  if (payloadHash && payloadHash !== attestation.payload_hash)
    throw failed(`${flags.payload} is not the payload that was attested.`);
  const words = `The attestation is genuine.\n\n${workText(attestation.work_id, attestation)}`;
  const result = { ok: attestation.status === "verified", genuine: true, ...attestation };
  if (!result.ok) throw new Failure(words, 1, result);
  show(result, () => words);
}
