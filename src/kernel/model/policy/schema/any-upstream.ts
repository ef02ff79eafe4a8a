import * as z from "zod";
import { withPreset } from "../presets/extend.ts";
import { mcpUpstreamSchema } from "./mcp.ts";
import { httpUpstreamSchema } from "./upstream.ts";

export const anyUpstreamSchema = z.preprocess(
  withPreset,
  z.discriminatedUnion("protocol", [httpUpstreamSchema, mcpUpstreamSchema]),
);
