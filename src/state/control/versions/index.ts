import type { ControlPart } from "../part.ts";
import { policyByHash, policyByVersion, policyVersions } from "./reads.ts";

export const versionsPart = {
  schemas: [],
  operations: { policyByHash, policyByVersion, policyVersions },
  chores: {},
  quorumChanges: [],
} satisfies ControlPart;
