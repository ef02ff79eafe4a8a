import type { ControlPart } from "../part.ts";

export const evidencePart = {
  schemas: [],
  operations: {},
  chores: {},
  quorumChanges: [],
} satisfies ControlPart;
