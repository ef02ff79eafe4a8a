import type { ControlPart } from "../part.ts";

export const activityPart = {
  schemas: [],
  operations: {},
  chores: {},
  quorumChanges: [],
} satisfies ControlPart;
