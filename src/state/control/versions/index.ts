import type { ControlPart } from "../part.ts";

export const versionsPart = {
  schemas: [],
  operations: {},
  chores: {},
  quorumChanges: [],
} satisfies ControlPart;
