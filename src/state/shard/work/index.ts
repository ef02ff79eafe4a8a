import type { ShardPart } from "../scope.ts";

export const workPart = { schemas: [], operations: {}, chores: {} } satisfies ShardPart;
