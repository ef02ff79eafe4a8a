import { OpenAPIHono, type RouteConfig } from "@hono/zod-openapi";
import * as z from "zod";
import { describeAccess } from "../../kernel/model/principal.ts";
import type { ApiRoute } from "./endpoint.ts";
import { refusalSchema } from "./schemas.ts";

const JSON_TYPE = "application/json";

function describeRoute(route: ApiRoute): RouteConfig {
  const {
    method,
    path,
    name,
    summary,
    access,
    query,
    body,
    bodyType = JSON_TYPE,
    replyType = JSON_TYPE,
  } = route;
  const names = [...path.matchAll(/\{(\w+)\}/g)].map(([, parameter]) => [parameter, z.string()]);
  return {
    method,
    path: `/gate/v1${path}`,
    operationId: name,
    summary,
    description: `For ${describeAccess(access)}.`,
    tags: [path.split("/")[1] ?? ""],
    security: [{ key: [] }],
    request: {
      params: z.object(Object.fromEntries(names)),
      query,
      body: body && { content: { [bodyType]: { schema: body } } },
    },
    responses: {
      200: { description: "Done.", content: { [replyType]: { schema: route.reply ?? z.string() } } },
      default: { description: "A refusal.", content: { [JSON_TYPE]: { schema: refusalSchema } } },
    },
  };
}

export function openApiDocument(routes: ApiRoute[]): object {
  const api = new OpenAPIHono();
  api.openAPIRegistry.registerComponent("securitySchemes", "key", { type: "http", scheme: "bearer" });
  for (const route of routes) api.openAPIRegistry.registerPath(describeRoute(route));
  return api.getOpenAPI31Document({ openapi: "3.1.0", info: { title: "Countersign", version: "1" } });
}
