import type { ControlPart } from "../part.ts";

export const mcpPart = { schemas: [], operations: {}, chores: {}, quorumChanges: [] } satisfies ControlPart;
