import type { ControlPart } from "../part.ts";

export const loginPart = { schemas: [], operations: {}, chores: {}, quorumChanges: [] } satisfies ControlPart;
