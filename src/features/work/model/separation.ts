import { correlation, isAgentsOwn, undeclaredDimensions } from "../../../kernel/model/independence.ts";
import type { Dimensions, PublicJwk } from "../../../kernel/model/principal.ts";

export interface Checker {
  id: string;
  public_key: PublicJwk;
  dimensions: Dimensions;
}

/** An undeclared dimension is shared with everyone, so such a phase 1 would leave nobody able to do phase 2. */
export function undeclaredProblem({ id, dimensions }: Checker): string | null {
  const undeclared = undeclaredDimensions(dimensions);
  return undeclared.length === 0
    ? null
    : `"${id}" cannot be shown independent, since it does not declare: ${undeclared.join(", ")}.`;
}

/** Why a verifier may not check an agent's work, after `first` has done its phase 1. */
export function separationProblem(
  verifier: Checker,
  agent: string,
  first: Checker | undefined,
): string | null {
  if (isAgentsOwn(verifier, agent))
    return "The submitter verifies nothing of its own, by itself or through a verifier that it operates.";
  if (!first) return undeclaredProblem(verifier);
  if (first.id === verifier.id || first.public_key.x === verifier.public_key.x)
    return "No principal or key may hold both phase 1 and phase 2.";
  const shared = correlation(first.dimensions, verifier.dimensions);
  return shared.length === 0
    ? null
    : `"${verifier.id}" is not independent of phase 1's verifier in: ${shared.join(", ")}.`;
}
