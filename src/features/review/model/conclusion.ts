import * as z from "zod";
import { visible } from "../../../kernel/model/text.ts";
import type { ControlResult } from "./findings.ts";
import type { Reading } from "./reading.ts";
import type { ControlName, Review } from "./review.ts";

export const conclusionSchema = z.object({
  result: z.enum(["BLOCKED", "INCONCLUSIVE", "ELIGIBLE_WITH_CONTROLS", "ELIGIBLE_FOR_HUMAN_DECISION"]),
  reason: z.string(),
  conditions: z.array(z.string()).describe("What the gate will still enforce."),
  next_step: z.string().describe("The smallest one."),
  not_proved: z.array(z.string()),
});

type Conclusion = z.infer<typeof conclusionSchema>;
type Verdict = Pick<Conclusion, "result" | "reason" | "next_step">;

const FRESH_PACKET =
  "Get a complete, unedited packet from its source, and review it with that source's keys.";
const ASK_AGAIN = "If it is still wanted once that cause is gone, have the agent propose it again.";

const REMEDIES: Record<string, string> = {
  assessment: "Have the action assessed again, and do not rely on this assessment.",
  binding: "Run only the approved action, or get the changed one approved as a new action.",
  replay: "Get a new approval, unless this one has only yet to begin.",
  independence: "Get supporting evidence from a further reviewer that shares no dimension with the others.",
  evidence: "Have the reviewer named under the evidence control attach its evidence again.",
  monitoring:
    "Start the agent's monitor. If the action is outside its window, wait for it or propose it again.",
} satisfies Record<ControlName, string>;

function firstWith(
  controls: Review["controls"],
  status: ControlResult["status"],
): [string, ControlResult] | undefined {
  return Object.entries(controls).find(([, control]) => control.status === status);
}

function blocked(
  { assessment, nonceRecord, provenance }: Reading,
  controls: Review["controls"],
): Verdict | null {
  const verdict = (reason: string, next_step: string): Verdict => ({
    result: "BLOCKED",
    reason,
    next_step: provenance.edited.length > 0 ? FRESH_PACKET : next_step,
  });
  if (assessment.decision === "BLOCK" && controls.assessment.status !== "FAIL")
    return verdict(
      "The policy blocks this action.",
      "Change the request, or have an admin change the policy.",
    );
  if (nonceRecord.stopped)
    return verdict(`The action cannot run, because ${visible(nonceRecord.stopped)}.`, ASK_AGAIN);
  const [name, control] = firstWith(controls, "FAIL") ?? [];
  if (name && control)
    return verdict(`The ${name} control fails. ${control.reason}`, REMEDIES[name] ?? FRESH_PACKET);
  return provenance.failed.length > 0
    ? verdict("The action was blocked when the packet was signed.", FRESH_PACKET)
    : null;
}

function inconclusive({ gaps, provenance }: Reading, controls: Review["controls"]): Verdict | null {
  const verdict = (reason: string, next_step = FRESH_PACKET): Verdict => ({
    result: "INCONCLUSIVE",
    reason,
    next_step,
  });
  if (gaps[0]) {
    const more = gaps.length > 1 ? `, and ${gaps.length - 1} more places are missing` : "";
    return verdict(
      `The packet has no usable ${gaps[0].place}${more}.`,
      `Supply ${gaps[0].place}, in a newly signed packet.`,
    );
  }
  if (controls.assessment.status === "INCONCLUSIVE") {
    const step = "Have the assessment made again where its evaluator and inputs are available.";
    return verdict(`The assessment control is inconclusive. ${controls.assessment.reason}`, step);
  }
  const [name, control] = firstWith(controls, "INCONCLUSIVE") ?? [];
  if (control) return verdict(`The ${name} control is inconclusive. ${control.reason}`);
  // Anyone can write a policy and an assessment that agree with each other.
  if (provenance.problem)
    return verdict(`${provenance.problem} So nothing shows that this is the real policy.`);
  return provenance.edited.length > 0
    ? verdict(`Changed after signing: ${provenance.edited.join(", ")}.`)
    : null;
}

function conditionsOf({ assessment, action, policy, now = 0 }: Reading): string[] {
  const { monitor_every } = assessment;
  const { not_before } = action;
  return [
    monitor_every ? `The agent's heartbeats must keep coming, at least every ${monitor_every}.` : [],
    not_before && now < Date.parse(not_before) ? `It may not run before ${not_before}.` : [],
    policy.replaced_by ? "The policy has changed since, and the action must also pass the new one." : [],
  ].flat();
}

function eligible({ approval }: Reading, { evidence }: Review["controls"], conditions: string[]): Verdict {
  const refuted = evidence.refuting.length > 0;
  const reason = [
    conditions.length > 0
      ? "No control fails, and conditions remain that the gate will enforce."
      : "No control fails.",
    refuted ? ` There is refuting evidence (${evidence.state}).` : "",
  ].join("");
  const decide = `A person reads the ${refuted ? "refuting evidence and the " : ""}action, then approves or denies it.`;
  return {
    result: conditions.length > 0 ? "ELIGIBLE_WITH_CONTROLS" : "ELIGIBLE_FOR_HUMAN_DECISION",
    reason,
    next_step:
      approval === null ? decide : "The agent sends the approved request to the gate, which checks it again.",
  };
}

function notProved({ evidence = [], events = [] }: Reading): string[] {
  return [
    "That the action is safe, wise or what its requester meant.",
    "That the declared inputs are true, or that the packet's author left nothing out.",
    "That anything still holds after the packet was made: a nonce can be spent, or a kill set, at any moment.",
    evidence.length > 0 ? "That the reviewers are right, or are what their dimensions declare." : [],
    events.length > 0 ? "That the monitor watched anything. A heartbeat shows only that it ran." : [],
  ].flat();
}

export function conclude(reading: Reading, controls: Review["controls"]): Conclusion {
  const conditions = conditionsOf(reading);
  const verdict =
    blocked(reading, controls) ?? inconclusive(reading, controls) ?? eligible(reading, controls, conditions);
  return { ...verdict, conditions, not_proved: notProved(reading) };
}
