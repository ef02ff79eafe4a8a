import * as z from "zod";
import { READ_METHODS } from "../../mcp.ts";
import { DAY, MINUTE, SECOND } from "../../time.ts";
import { duration, name } from "./common.ts";
import { operationName, operationSchema } from "./operation.ts";
import { upstreamBasics } from "./upstream.ts";

/** Stock clients give up after ten `input_required` rounds, and the upstream may need some of them. */
const DEFAULT_HOLD_ROUNDS = 6;

const mcpOperationSchema = operationSchema.extend({
  type: name.optional(),
  pin: z
    .string()
    .regex(/^sha256:[0-9a-f]{64}$/, "must be a hash as `countersign import mcp` prints it")
    .optional(),
});

type Declared = z.infer<typeof mcpOperationSchema>;

export function defaultTypeOf(key: string): string {
  return READ_METHODS.includes(key) ? "read" : "write";
}

function withTypes(operations: Record<string, Declared>): Record<string, Declared & { type: string }> {
  return Object.fromEntries(
    Object.entries(operations).map(([key, one]) => [key, { ...one, type: one.type ?? defaultTypeOf(key) }]),
  );
}

export const mcpUpstreamSchema = z
  .strictObject({
    ...upstreamBasics,
    protocol: z.literal("mcp"),
    operations: z.record(operationName, mcpOperationSchema).default({}).transform(withTypes),
    hold: duration(45 * SECOND).optional(),
    hold_rounds: z.int().min(0).max(10).default(DEFAULT_HOLD_ROUNDS),
    recheck_pins: duration(DAY).default(MINUTE),
    meta: z.array(z.string().min(1).max(200)).default([]),
    origins: z
      .array(z.string().regex(/^[a-z][a-z\d+.-]*:\/\/[^\s/A-Z*]*$/, "must be like https://host.example"))
      .default([]),
  })
  .superRefine(({ headers, operations, empty_writes }, context) => {
    const complain = (path: string[], message: string): void =>
      context.addIssue({ code: "custom", path, message });
    if (headers.bind.length > 0) complain(["headers", "bind"], "an MCP call's digest covers no headers");
    if (empty_writes !== "chunked") complain(["empty_writes"], "has no effect on an MCP upstream");
    for (const key of READ_METHODS) {
      if (operations[key]?.pin) complain(["operations", key, "pin"], "only a tool can be pinned");
    }
  });

export type McpUpstreamDocument = z.infer<typeof mcpUpstreamSchema>;
