import * as z from "zod";
import { receiptSchema } from "../../../app/api/receipt-schema.ts";
import { timestamp } from "../../../kernel/model/time.ts";
import {
  DOES_NOT_SHOW,
  phaseSchema,
  proseStatement,
  statusAfter,
  WORK_STATUSES,
} from "../model/attestation.ts";
import type { Work, WorkSummary } from "../shard/works.ts";

const text = z.string();

export const workSummarySchema = z.object({
  id: text,
  agent: text,
  status: z.enum(WORK_STATUSES),
  failed_phase: z.int().nullable(),
  reason: text.nullable().describe("Why it was rejected."),
  waiting_for_phase: z.int().nullable(),
  started_at: text,
});
export type WorkSummaryView = z.infer<typeof workSummarySchema>;

export const workSchema = workSummarySchema.extend({
  submitted_at: text.nullable(),
  payload_hash: text.nullable(),
  phases: z.array(phaseSchema).describe("The phases that have been decided, in order."),
  prose: text,
  does_not_show: text,
  attestation: receiptSchema.nullable().describe("The signed receipt, once it is verified or rejected."),
});
export type WorkView = z.infer<typeof workSchema>;

export function summaryView({ id, agent, status, phase, startedAt, reason }: WorkSummary): WorkSummaryView {
  return {
    id,
    agent,
    status,
    failed_phase: status === "rejected" ? phase - 1 : null,
    reason,
    waiting_for_phase: status === "pending" ? phase : null,
    started_at: timestamp(startedAt),
  };
}

export function workView({ id, agent, start, end, submission, phases, attestation }: Work): WorkView {
  const [status, reason] = [statusAfter(phases), phases.at(-1)?.reason ?? null];
  return {
    ...summaryView({ id, agent, status, phase: phases.length, startedAt: start.at, reason }),
    submitted_at: submission && end && timestamp(end.at),
    payload_hash: submission?.payloadHash ?? null,
    phases,
    prose: proseStatement(phases),
    does_not_show: DOES_NOT_SHOW,
    attestation,
  };
}
