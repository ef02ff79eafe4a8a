import * as z from "zod";
import type { JsonObject } from "../../../kernel/model/json/value.ts";
import { parseDuration, timestamp } from "../../../kernel/model/time.ts";
import type { TrustedKeys } from "../../../kernel/model/token/signing.ts";
import { conclude, conclusionSchema } from "./conclusion.ts";
import { checkAssessment } from "./controls/assessment.ts";
import { bindingSchema, checkBinding } from "./controls/binding.ts";
import { checkEvidence, type EvidenceFacts, evidenceControlSchema, soundItems } from "./controls/evidence.ts";
import { checkIndependence, independenceSchema } from "./controls/independence.ts";
import { checkMonitoring, type MonitoringFacts } from "./controls/monitoring.ts";
import { checkReplay } from "./controls/replay.ts";
import { type ControlResult, controlSchema } from "./findings.ts";
import { type Provenance, provenanceOf, vouchesFor } from "./provenance.ts";
import { type Reading, readPacket } from "./reading.ts";

const controlsSchema = z.object({
  assessment: controlSchema,
  binding: bindingSchema,
  replay: controlSchema,
  independence: independenceSchema,
  evidence: evidenceControlSchema,
  monitoring: controlSchema,
});

export const CONTROLS = controlsSchema.keyof().options;
export type ControlName = (typeof CONTROLS)[number];

export const reviewSchema = z.object({
  missing: z
    .array(z.string())
    .describe("The places that are absent or unusable. Nothing stands in for them."),
  problems: z.array(z.object({ place: z.string(), problem: z.string() })).describe("What is wrong at each."),
  ...conclusionSchema.shape,
  execution_authorized: z.literal(false),
  as_of: z.string().nullable(),
  signature: z.object({
    author: z.string().nullable().describe("The trusted key that signed the packet."),
    problem: z.string().nullable(),
    edited: z.array(z.string()).describe("The parts that have changed since."),
  }),
  controls: controlsSchema,
});

export type Review = z.infer<typeof reviewSchema>;

function evidenceFacts({
  evidence,
  assessment,
  actionHash,
  action,
  now,
  provenance,
}: Reading): EvidenceFacts {
  return {
    items: evidence,
    cites: assessment.cites,
    actionHash,
    requestDigest: action.request_digest,
    now,
    required: (assessment.reviewers ?? 0) > 0,
    edited: provenance.edited.includes("evidence"),
  };
}

/** The shorter of the rules' interval and the one that the monitoring declares. */
export function intervalOf({ assessment, expectedInterval }: Reading): number | null | undefined {
  const intervals = [assessment.monitor_every, expectedInterval].flatMap(
    (text) => parseDuration(text ?? "") ?? [],
  );
  if (intervals.length > 0) return Math.min(...intervals);
  return assessment.monitor_every === null ? null : undefined;
}

function monitoringFacts(reading: Reading): MonitoringFacts {
  const { action, approval, request, events = [], now, provenance } = reading;
  const [notBefore, expiresAt] = [action.not_before, action.expires_at].map((at) =>
    at === undefined ? undefined : Date.parse(at),
  );
  const clockVouched = vouchesFor(provenance, "now");
  return {
    notBefore,
    expiresAt,
    mayBeEarly: approval === null && clockVouched,
    agent: request.requester,
    every: intervalOf(reading),
    events,
    now,
    clockVouched,
    edited: provenance.edited.includes("monitoring"),
  };
}

/** A control that failed at signing stays failed, so removing evidence cannot make it INCONCLUSIVE. */
function withSignedFailure<Checked extends ControlResult>(
  { failed }: Provenance,
  name: ControlName,
  control: Checked,
): Checked {
  if (control.status === "FAIL" || !failed.includes(name)) return control;
  const reason = "It failed when the packet was signed. What showed that has since been removed or changed.";
  return { ...control, status: "FAIL", reason, evidence: [reason, ...control.evidence] };
}

export function reviewReading(reading: Reading): Review {
  const { gaps, provenance, now } = reading;
  const evidence = evidenceFacts(reading);
  const independence = checkIndependence({
    required: reading.assessment.reviewers,
    reviewers: reading.reviewers,
    items: soundItems(evidence),
    vouched: vouchesFor(provenance, "reviewers"),
    edited: provenance.edited.includes("reviewers"),
  });
  const controls = {
    assessment: withSignedFailure(provenance, "assessment", checkAssessment(reading)),
    binding: withSignedFailure(provenance, "binding", checkBinding(reading)),
    replay: withSignedFailure(provenance, "replay", checkReplay(reading)),
    independence: withSignedFailure(provenance, "independence", independence),
    evidence: withSignedFailure(provenance, "evidence", checkEvidence(evidence)),
    monitoring: withSignedFailure(provenance, "monitoring", checkMonitoring(monitoringFacts(reading))),
  };
  const { next_step, not_proved, ...verdict } = conclude(reading, controls);
  return {
    missing: [...new Set(gaps.map(({ place }) => place))],
    problems: gaps,
    ...verdict,
    execution_authorized: false,
    as_of: now === undefined ? null : timestamp(now),
    signature: { author: provenance.author, problem: provenance.problem, edited: provenance.edited },
    controls,
    next_step,
    not_proved,
  };
}

/** A pure function of a packet and the keys that its reader trusts. It grants nothing. */
export function review(packet: JsonObject, keys: TrustedKeys): Review {
  return reviewReading(readPacket(packet, provenanceOf(packet, keys), keys));
}
