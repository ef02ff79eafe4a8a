import type { ControlPart } from "../part.ts";

export const workPart = { schemas: [], operations: {}, chores: {}, quorumChanges: [] } satisfies ControlPart;
