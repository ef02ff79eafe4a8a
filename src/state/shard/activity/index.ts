import type { ShardPart } from "../scope.ts";

export const activityPart = { schemas: [], operations: {}, chores: {} } satisfies ShardPart;
