import type { ControlPart } from "../part.ts";

export const oauthPart = { schemas: [], operations: {}, chores: {}, quorumChanges: [] } satisfies ControlPart;
