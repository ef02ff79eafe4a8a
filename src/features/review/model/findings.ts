import * as z from "zod";

export const controlSchema = z.object({
  status: z.enum(["PASS", "FAIL", "INCONCLUSIVE", "NOT_APPLICABLE"]),
  reason: z.string(),
  evidence: z.array(z.string()).describe("All that was found: failures, then doubts, then what held."),
});

export type ControlResult = z.infer<typeof controlSchema>;

export function notApplicable(reason: string): ControlResult {
  return { status: "NOT_APPLICABLE", reason, evidence: [] };
}

/** Collects what one control finds. Any failure beats any doubt, and any doubt beats all that held. */
export class ControlFindings {
  readonly #failures = new Set<string>();
  readonly #doubts = new Set<string>();
  readonly #held: string[] = [];

  get clean(): boolean {
    return this.#failures.size + this.#doubts.size === 0;
  }

  fail(finding: string): void {
    this.#failures.add(finding);
  }

  doubt(finding: string): void {
    this.#doubts.add(finding);
  }

  note(finding: string): void {
    this.#held.push(finding);
  }

  expect(holds: boolean, held: string, failure: string): void {
    if (holds) this.note(held);
    else this.fail(failure);
  }

  /** Whether a value is there. If it is not, that is a doubt which names its place. */
  has<Value>(value: Value | undefined, place: string): value is Value {
    if (value === undefined) this.doubt(`The packet has no usable ${place}.`);
    return value !== undefined;
  }

  conclude(passed: string): ControlResult {
    const against = [...this.#failures, ...this.#doubts];
    const status = this.#failures.size > 0 ? "FAIL" : this.clean ? "PASS" : "INCONCLUSIVE";
    return { status, reason: against[0] ?? passed, evidence: [...against, ...this.#held] };
  }
}
