import { changeOperation } from "../../../kernel/control/change.ts";
import type { ControlPart } from "../../../kernel/feature.ts";
import { acceptPin, notePins } from "./changes.ts";
import { definitionsSchema, mcpDefinitions } from "./definitions.ts";

const operations = {
  notePins: changeOperation(notePins),
  acceptPin: changeOperation(acceptPin),
  mcpDefinitions,
};

type Operations = typeof operations;

declare module "../../../kernel/control/operations.ts" {
  interface ControlOperations extends Operations {}
}

export function pinsControl(): ControlPart {
  return { operations, schemas: [definitionsSchema], quorumChanges: [acceptPin] };
}
