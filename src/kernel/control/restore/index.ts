import { changeOperation } from "../change.ts";
import type { ControlPart } from "../part.ts";
import { anchorControl } from "./anchor.ts";
import { recordCheckpoint } from "./checkpoints.ts";
import { macKeyUse } from "./key-changes.ts";
import { recordedSchema } from "./recorded.ts";
import { recover } from "./recovery.ts";
import { checkMark, reportRestore } from "./restores.ts";

export const evidencePart = {
  schemas: [recordedSchema],
  operations: { recordCheckpoint, checkMark, reportRestore, recover: changeOperation(recover), macKeyUse },
  chores: { anchorControl },
  quorumChanges: [recover],
} satisfies ControlPart;
