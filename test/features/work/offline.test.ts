import { expect, test } from "vitest";
import {
  ATTEST_OPERATION,
  attestationProblem,
  phaseResult,
  proseStatement,
} from "../../../src/features/work/model/attestation.ts";
import { signVerdict } from "../../../src/features/work/model/verdict.ts";
import { hashJson } from "../../../src/kernel/model/hash.ts";
import { createSigner, generateSigningKey } from "../../../src/kernel/model/token/signing.ts";
import { authenticity, integrity } from "./support.ts";

const AT = "2026-01-01T00:00:00.000Z";
const work = { work_id: "work_0_a", agent: "bot", payload_hash: hashJson("payload") };

function checker(id, signer = createSigner(generateSigningKey()), shared = {}) {
  const dimensions = {
    model: id,
    provider: id,
    prompt: id,
    retrieval_sources: id,
    tools: id,
    operator: id,
    ...shared,
  };
  const pass = (result) => {
    const verdict = signVerdict({ work_id: work.work_id, verifier: id, signed_at: AT, ...result }, signer);
    return phaseResult(result.phase, null, AT, {
      verifier: { id, public_key: signer.publicJwk, dimensions },
      verdict,
    });
  };
  return { signer, pass };
}

/** What someone who holds the gateway's key, but no verifier's, could put in a receipt. */
function problemOf(later, more = {}) {
  const phases = [phaseResult(0, null, AT), ...later];
  const facts = { seed_hash: "", seed_receipt_id: "", started_at: AT, submitted_at: AT, does_not_show: "" };
  const details = { ...work, ...facts, status: "verified", phases, prose: proseStatement(phases), ...more };
  return attestationProblem({ operation: ATTEST_OPERATION, details });
}

const [one, two] = [checker("one"), checker("two")];
const [phase1, phase2] = [one.pass(integrity(work)), two.pass(authenticity(work))];
const failures = { count: 1, first: [{ code: "omitted_call", message: "Left out." }] };
const failed = two.pass(authenticity(work, { failures }));

test("an attestation with two independent passes holds", () => {
  expect(problemOf([phase1, phase2])).toBeNull();
});

test.each([
  ["a failed verdict called a pass", [phase1, failed], {}, /does not follow from its verdict/],
  [
    "a verdict with its failures removed",
    [phase1, { ...failed, verdict: { ...failed.verdict, ...authenticity(work) } }],
    {},
    /signature is wrong/,
  ],
  ["no phase 2", [phase1], {}, /does not follow from its phases/],
  ["phase 1 twice", [phase1, phase1], {}, /out of order/],
  ["a phase with no verdict", [phase1, phaseResult(2, null, AT)], {}, /no signed verdict/],
  ["another work's verdicts", [phase1, phase2], { work_id: "work_0_b" }, /another work/],
  [
    "another payload",
    [phase1, phase2],
    { payload_hash: hashJson("other") },
    /does not follow from its verdict/,
  ],
  [
    "one key in both phases",
    [phase1, checker("two", one.signer).pass(authenticity(work))],
    {},
    /both phase 1 and phase 2/,
  ],
  [
    "correlated verifiers",
    [phase1, checker("two", undefined, { model: "one" }).pass(authenticity(work))],
    {},
    /not independent/,
  ],
  ["the submitter as a verifier", [phase1, phase2], { agent: "two" }, /nothing of its own/],
  ["prose that nobody judged called good", [phase1, phase2], { prose: "It fits." }, /misstates/],
])("an attestation with %s does not hold", (_what, phases, more, problem) => {
  expect(problemOf(phases, more)).toMatch(problem);
});
