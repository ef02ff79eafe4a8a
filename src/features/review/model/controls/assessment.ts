import { isJsonObject } from "../../../../kernel/model/json/value.ts";
import { quoted, shorten, visible } from "../../../../kernel/model/text.ts";
import { differences } from "../differences.ts";
import { EVALUATOR, evaluate, type PacketEvaluation, resultOf } from "../evaluator.ts";
import { ControlFindings, type ControlResult } from "../findings.ts";
import type { Reading } from "../reading.ts";

function compareResult(found: ControlFindings, { packet }: Reading, { decision }: PacketEvaluation): void {
  const { evaluator, inputs, cites, ...declared } = isJsonObject(packet.assessment) ? packet.assessment : {};
  const { listed, count } = differences(declared, resultOf(decision));
  listed.sort((a, b) => Number(b.field === "decision") - Number(a.field === "decision"));
  for (const { field, one, other } of listed)
    found.fail(`The assessment's ${field} is ${one}, but the evaluator gives ${other}.`);
  if (count === 0) found.note(`${EVALUATOR} gives ${decision.decision} again, with the same rules and risk.`);
}

/** An assessment that is right about another action, agent or policy is wrong about this one. */
function compareInputs(
  found: ControlFindings,
  reading: Reading,
  { inputs, decision, misstated }: PacketEvaluation,
): void {
  const { action, actionHash, policy, request } = reading;
  const lead = inputs.subjects[decision.subject];
  // A blocked action leaves out a target that comes from a fact, since its agent can read it.
  const isWithheld = decision.decision === "BLOCK" && action.target === null && lead?.knowledge !== undefined;
  found.expect(
    inputs.action_hash === actionHash &&
      lead?.operation === action.operation &&
      (lead?.target === action.target || isWithheld),
    `It is about this action, ${actionHash}.`,
    "The assessment is about another action.",
  );
  if (found.has(request.requester, "request.requester") && inputs.agent.id !== request.requester)
    found.fail(`The assessment is about ${quoted(inputs.agent.id)}, who is not the requester.`);
  if (found.has(policy.hash, "policy.hash") && inputs.policy_hash !== policy.hash)
    found.fail("The assessment was made under another policy than the packet's.");
  for (const { operation, value } of misstated)
    found.fail(`The declared ${value} of ${quoted(operation)} is not what its parameters say.`);
  for (const budget of inputs.exceeded_budgets) found.note(`Declared as exceeded: budget ${quoted(budget)}.`);
}

export function checkAssessment(reading: Reading): ControlResult {
  const found = new ControlFindings();
  const { evaluator } = reading.assessment;
  const passed = "The evaluator gives the same result from the declared inputs.";
  if (!found.has(evaluator, "assessment.evaluator")) return found.conclude(passed);
  if (evaluator !== EVALUATOR) {
    found.doubt(`The evaluator ${quoted(evaluator)} is not available. Only ${EVALUATOR} can be run again.`);
    return found.conclude(passed);
  }
  const evaluation = evaluate(reading.packet);
  if (typeof evaluation === "string") {
    found.doubt(`The evaluator cannot run: ${visible(shorten(evaluation, 300))}.`);
    return found.conclude(passed);
  }
  compareResult(found, reading, evaluation);
  compareInputs(found, reading, evaluation);
  for (const part of reading.provenance.edited) {
    if (found.clean && (part === "assessment" || part === "policy"))
      found.fail(`The ${part} is not the one that was signed.`);
  }
  return found.conclude(passed);
}
