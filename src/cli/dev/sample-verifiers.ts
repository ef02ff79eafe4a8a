import type { Sample } from "./sample.ts";

/** Starts the sample's verifiers. Returns what `countersign dev` prints about them. */
export async function startSampleVerifiers(_sample: Sample, _dir: string): Promise<string[]> {
  return [];
}
