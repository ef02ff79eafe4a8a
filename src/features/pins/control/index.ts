import { changeOperation } from "../../../kernel/control/change.ts";
import type { ControlPart } from "../../../kernel/control/part.ts";
import { acceptPin, notePins } from "./changes.ts";
import { definitionsSchema, mcpDefinitions } from "./definitions.ts";

export const mcpPart = {
  schemas: [definitionsSchema],
  operations: { notePins: changeOperation(notePins), acceptPin: changeOperation(acceptPin), mcpDefinitions },
  chores: {},
  quorumChanges: [acceptPin],
} satisfies ControlPart;
