import type { AlarmJob } from "../runtime/alarm-jobs.ts";
import type { Schema } from "../runtime/sql.ts";
import type { Change } from "./change.ts";
import type { ControlScope } from "./scope.ts";

/** What one subject adds to Control. */
export interface ControlPart {
  schemas: Schema[];
  operations: Record<string, (control: ControlScope, input: never) => unknown>;
  chores: Record<string, AlarmJob<ControlScope>>;
  /** Its changes that can wait for a second admin. */
  quorumChanges: Change<unknown, unknown>[];
}
