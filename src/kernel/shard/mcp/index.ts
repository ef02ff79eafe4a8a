import { cancellationsSchema, noteMcpCancellation, wasMcpCancelled } from "../mcp-cancellations.ts";
import { leased, type ShardPart } from "../scope.ts";

export const mcpPart = {
  schemas: [cancellationsSchema],
  operations: { noteMcpCancellation: leased(noteMcpCancellation), wasMcpCancelled: leased(wasMcpCancelled) },
  chores: {},
} satisfies ShardPart;
