import type { ShardPart } from "../scope.ts";

export const reviewPart = { schemas: [], operations: {}, chores: {} } satisfies ShardPart;
