import * as z from "zod";
import { DIMENSIONS } from "../../../kernel/model/principal.ts";
import { publicJwkSchema } from "../../../kernel/model/token/signing.ts";
import { separationProblem } from "./separation.ts";
import { failureOf, isSignedBy, verdictSchema, type WorkVerdict } from "./verdict.ts";

export const START_OPERATION = "gate.work.start";
export const ATTEST_OPERATION = "gate.work.attest";
export const PHASE_NAMES = ["format", "integrity", "authenticity"] as const;
export const WORK_STATUSES = ["open", "pending", "verified", "rejected"] as const;
export type WorkStatus = (typeof WORK_STATUSES)[number];

export const DOES_NOT_SHOW =
  "This does not show that the work was good, correct or wanted, nor anything that the agent did outside the gateway.";

const text = z.string();

export const phaseSchema = z.object({
  phase: z.literal([0, 1, 2]),
  name: z.enum(PHASE_NAMES),
  status: z.enum(["passed", "failed"]),
  reason: text.nullable(),
  at: text,
  verifier: z
    .object({
      id: text,
      public_key: publicJwkSchema,
      dimensions: z.partialRecord(z.enum(DIMENSIONS), z.union([text, z.array(text)])),
    })
    .nullable()
    .describe("Null in phase 0, which is the gateway's."),
  verdict: verdictSchema.nullable(),
});
export type Phase = z.infer<typeof phaseSchema>;

/** The `details` of a `gate.work.attest` receipt. */
export const attestationSchema = z.object({
  work_id: text,
  agent: text,
  status: z.enum(["verified", "rejected"]),
  seed_hash: text,
  seed_receipt_id: text,
  payload_hash: text.nullable(),
  started_at: text,
  submitted_at: text.nullable(),
  phases: z.array(phaseSchema).min(1).max(PHASE_NAMES.length),
  prose: text,
  does_not_show: text,
});
export type Attestation = z.infer<typeof attestationSchema>;

export function phaseResult(
  phase: Phase["phase"],
  reason: string | null,
  at: string,
  { verifier, verdict }: Pick<Phase, "verifier" | "verdict"> = { verifier: null, verdict: null },
): Phase {
  const status = reason === null ? "passed" : "failed";
  return { phase, name: PHASE_NAMES[phase], status, reason, at, verifier, verdict };
}

export function statusAfter(phases: Phase[]): WorkStatus {
  if (phases.some(({ status }) => status === "failed")) return "rejected";
  if (phases.length === 0) return "open";
  return phases.length === PHASE_NAMES.length ? "verified" : "pending";
}

export function authenticityVerdict(phases: Phase[]): Extract<WorkVerdict, { phase: 2 }> | null {
  const verdict = phases[2]?.verdict;
  return verdict?.phase === 2 ? verdict : null;
}

export function proseStatement(phases: Phase[]): string {
  const prose = authenticityVerdict(phases)?.prose;
  if (!prose) return "The prose was not judged.";
  const fit = prose.fits ? "fits the evidence" : "does not fit the evidence";
  const novelty = prose.original ? "something" : "nothing";
  return `A model's verdict, not a check: the description ${fit}, and adds ${novelty} original.`;
}

function phaseProblem(attestation: Attestation, { verifier, verdict, ...phase }: Phase): string | null {
  const { work_id, agent, payload_hash, phases } = attestation;
  if (!verifier || !verdict) return "It has no signed verdict.";
  if (verdict.work_id !== work_id || verdict.phase !== phase.phase || verdict.verifier !== verifier.id)
    return "Its verdict is for another work, phase or verifier.";
  if (!isSignedBy(verdict, verifier.public_key)) return "The verifier's signature is wrong.";
  if ((failureOf(verdict, payload_hash) === null) !== (phase.status === "passed"))
    return "Its status does not follow from its verdict.";
  return separationProblem(verifier, agent, phases[phase.phase - 1]?.verifier ?? undefined);
}

/** What is wrong inside an attestation, whoever signed the receipt around it. Null for any other receipt. */
export function attestationProblem(receipt: { operation: string | null; details?: unknown }): string | null {
  if (receipt.operation !== ATTEST_OPERATION) return null;
  const { data: attestation } = attestationSchema.safeParse(receipt.details);
  if (!attestation) return "The attestation is malformed.";
  const { phases, status, prose } = attestation;
  for (const [index, phase] of phases.entries()) {
    if (phase.phase !== index) return "The attestation's phases are out of order.";
    const problem = index > 0 && phaseProblem(attestation, phase);
    if (problem) return `Phase ${index} of the attestation does not hold. ${problem}`;
  }
  if (status !== statusAfter(phases)) return "The attestation's status does not follow from its phases.";
  return prose === proseStatement(phases) ? null : "The attestation misstates how its prose was judged.";
}
