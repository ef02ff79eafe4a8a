import { Hono } from "hono";
import type { App } from "../../app/api/app.ts";
import type { Feature } from "../../kernel/feature.ts";
import { serveHub } from "./endpoint.ts";
import { hubShard } from "./shard.ts";

function hubRoutes(): App {
  const app: App = new Hono();
  for (const path of ["/gate/mcp", "/gate/mcp/"]) app.all(path, ({ env, req }) => serveHub(env, req.raw));
  return app;
}

/** `/gate/mcp`: one MCP endpoint with all the tools that its caller may use. */
export const hubFeature: Feature = { shard: hubShard, publicRoutes: hubRoutes };
