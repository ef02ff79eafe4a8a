import type { ShardPart } from "../scope.ts";

export const replayPart = { schemas: [], operations: {}, chores: {} } satisfies ShardPart;
