import { gated, type ShardPart } from "../scope.ts";
import { cancellationsSchema, noteMcpCancellation, wasMcpCancelled } from "./cancellations.ts";

export const mcpPart = {
  schemas: [cancellationsSchema],
  operations: { noteMcpCancellation: gated(noteMcpCancellation), wasMcpCancelled: gated(wasMcpCancelled) },
  chores: {},
} satisfies ShardPart;
