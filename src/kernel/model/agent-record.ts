import * as z from "zod";

const count = z.int();
const time = z.string().nullable();

export const recordSchema = z.object({
  submissions: count,
  pending: count,
  passes: count,
  failures: count.describe("Rejected submissions, and abandoned work."),
  failures_by_phase: z.object({ format: count, integrity: count, authenticity: count }),
  abandoned: count.describe("Work that was started and not submitted in time."),
  distinct_verifiers: count,
  first_submitted_at: time,
  last_submitted_at: time,
  span_seconds: count.describe("From the first submission to the last."),
  last_passed_at: time,
  last_failed_at: time,
  updated_at: time,
});

/** An agent's work over time. */
export type WorkRecord = z.infer<typeof recordSchema>;

export const EMPTY_RECORD: WorkRecord = {
  submissions: 0,
  pending: 0,
  passes: 0,
  failures: 0,
  failures_by_phase: { format: 0, integrity: 0, authenticity: 0 },
  abandoned: 0,
  distinct_verifiers: 0,
  first_submitted_at: null,
  last_submitted_at: null,
  span_seconds: 0,
  last_passed_at: null,
  last_failed_at: null,
  updated_at: null,
};
