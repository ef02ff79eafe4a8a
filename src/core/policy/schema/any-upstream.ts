import * as z from "zod";
import { mcpUpstreamSchema } from "./mcp.ts";
import { httpUpstreamSchema } from "./upstream.ts";

export const anyUpstreamSchema = z.discriminatedUnion("protocol", [httpUpstreamSchema, mcpUpstreamSchema]);
