import type { Command } from "commander";
import { addVerifierRegistration } from "./verifier.ts";

export function addReviewCommands(program: Command): void {
  addVerifierRegistration(program);
}
