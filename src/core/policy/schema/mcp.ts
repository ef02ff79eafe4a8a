import * as z from "zod";
import { operationName, operationSchema } from "./operation.ts";
import { upstreamBasics } from "./upstream.ts";

export const mcpUpstreamSchema = z.strictObject({
  ...upstreamBasics,
  protocol: z.literal("mcp"),
  operations: z.record(operationName, operationSchema).default({}),
});

export type McpUpstreamDocument = z.infer<typeof mcpUpstreamSchema>;
