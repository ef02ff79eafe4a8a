import type { ShardPart } from "../scope.ts";

export const mcpPart = { schemas: [], operations: {}, chores: {} } satisfies ShardPart;
