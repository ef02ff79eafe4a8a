import type { ControlPart } from "../../../kernel/control/part.ts";
import { publishWorkRecords } from "./records.ts";

export const workPart = {
  schemas: [],
  operations: { publishWorkRecords },
  chores: {},
  quorumChanges: [],
} satisfies ControlPart;
