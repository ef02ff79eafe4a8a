import type { ShardPart } from "../scope.ts";

export const evidencePart = { schemas: [], operations: {}, chores: {} } satisfies ShardPart;
