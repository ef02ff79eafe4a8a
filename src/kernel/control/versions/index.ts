import type { ControlPart } from "../part.ts";
import { policyByHash, policyByVersion, policyVersions } from "../policy-versions.ts";

export const versionsPart = {
  schemas: [],
  operations: { policyByHash, policyByVersion, policyVersions },
  chores: {},
  quorumChanges: [],
} satisfies ControlPart;
