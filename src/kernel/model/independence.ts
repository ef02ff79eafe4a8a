import { DIMENSIONS, type Dimensions } from "./principal.ts";

export type Dimension = (typeof DIMENSIONS)[number];

/** The search for the largest independent set is exponential: about 1.38^32, or 30,000 steps, at worst. */
export const MAX_REVIEWERS = 32;

const PLACEHOLDERS = new Set(["", "unknown", "undeclared", "unspecified", "n/a", "?", "-"]);

/** Null when undeclared. Empty for `[]` or "none", which declare that there is nothing to share. */
function valuesOf(dimensions: Dimensions, dimension: Dimension): string[] | null {
  const given = dimensions[dimension];
  if (given === undefined) return null;
  const spellings = [given].flat().map((value) =>
    value
      .normalize("NFKC")
      .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
      .replace(/\s+/g, " ")
      .trim()
      .toLowerCase(),
  );
  if (spellings.some((value) => PLACEHOLDERS.has(value))) return null;
  const values = spellings.filter((value) => value !== "none");
  // Someone always runs a reviewer.
  return dimension === "operator" && values.length === 0 ? null : values;
}

export function undeclaredDimensions(dimensions: Dimensions): Dimension[] {
  return DIMENSIONS.filter((dimension) => valuesOf(dimensions, dimension) === null);
}

/** Whether a verifier is the agent itself, or is operated by it. */
export function isAgentsOwn(
  { id, dimensions = {} }: { id: string; dimensions?: Dimensions },
  agent: string,
): boolean {
  return [id, dimensions.operator ?? []]
    .flat()
    .some((name) => name.trim().toLowerCase() === agent.toLowerCase());
}

/** The dimensions in which the two share a value, or which either leaves undeclared. None means independent. */
export function correlation(one: Dimensions, other: Dimensions): Dimension[] {
  return DIMENSIONS.filter((dimension) => {
    const [ours, theirs] = [valuesOf(one, dimension), valuesOf(other, dimension)];
    return ours === null || theirs === null || ours.some((value) => theirs.includes(value));
  });
}

/**
 * The largest set of fully declared reviewers in which no two are correlated. Counting connected groups
 * instead would let one more reviewer lower the count, and so let hiding one raise it.
 */
export function independentSet<Reviewer extends { dimensions: Dimensions }>(
  reviewers: Reviewer[],
): Reviewer[] {
  const declared = reviewers.filter(({ dimensions }) => undeclaredDimensions(dimensions).length === 0);
  const ties = new Map(
    declared.map((one) => [
      one,
      new Set(declared.filter((other) => correlation(one.dimensions, other.dimensions).length > 0)),
    ]),
  );
  const largest = ([first, ...rest]: Reviewer[]): Reviewer[] => {
    if (!first) return [];
    const untied = rest.filter((other) => !ties.get(first)?.has(other));
    const including = [first, ...largest(untied)];
    // With at most one tie, leaving it out cannot do better.
    if (rest.length - untied.length <= 1) return including;
    const excluding = largest(rest);
    return excluding.length > including.length ? excluding : including;
  };
  return largest(declared);
}
