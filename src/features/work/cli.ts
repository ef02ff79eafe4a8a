import { wrongUse } from "../../app/cli/failure.ts";
import type { CliFeature } from "../../app/cli/features.ts";
import { startSampleVerifiers } from "./commands/sample-verifiers.ts";
import { addWorkCommands } from "./commands/work.ts";
import { attestationProblem } from "./model/attestation.ts";

export const workCli: CliFeature = {
  addCommands: addWorkCommands,
  receiptCheck: attestationProblem,
  async verifyOwnFile(firstLine, path, flags) {
    const { checkAttestationFile, startsAttestation } = await import("./commands/check-attestation.ts");
    if (!startsAttestation(firstLine)) return false;
    if (flags.since || path === "-") throw wrongUse("An attestation is checked alone, from a file.");
    checkAttestationFile(path, flags);
    return true;
  },
  onDevStart: async (gateway, { dir, isSample }) => (isSample ? startSampleVerifiers(gateway, dir) : []),
};
