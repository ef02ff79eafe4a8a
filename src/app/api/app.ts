import { Hono } from "hono";
import type { RequestContext } from "../../kernel/context.ts";
import type { Feature } from "../../kernel/feature.ts";
import { actionRecordSchema } from "./action-record.ts";
import { endpoints } from "./endpoints/index.ts";
import { openApiDocument } from "./openapi.ts";
import { serve } from "./serve.ts";

/** The Worker's own routes get the request's context in place of `env`. */
export type App = Hono<{ Bindings: RequestContext }>;

export function createApi(features: Feature[]): App {
  const api: App = new Hono();
  const all = [...endpoints, ...features.flatMap(({ routes = [] }) => routes)];
  for (const endpoint of all) {
    const { method, path } = endpoint.route;
    api.on(method, `/gate/v1${path.replace(/\{(\w+)\}/g, ":$1")}`, ({ req, env }) =>
      serve(env, endpoint, req.raw, req.param(), features),
    );
  }

  for (const { publicRoutes } of features) if (publicRoutes) api.route("/", publicRoutes());

  let document: object | undefined;
  api.get("/gate/openapi.json", () => {
    const record = actionRecordSchema.extend(
      Object.assign({}, ...features.map(({ actionMembers }) => actionMembers?.shape)),
    );
    document ??= openApiDocument(
      all.map(({ route }) => (route.reply === actionRecordSchema ? { ...route, reply: record } : route)),
    );
    return Response.json(document);
  });

  // Reads no state, since anyone may ask. A missing secret shows here by name.
  api.get("/gate/health", ({ env }) => Response.json({ status: "ok", kid: env.keyring().signer.kid }));
  api.get("/.well-known/jwks.json", ({ env }) =>
    Response.json({ keys: env.keyring().published.map((key) => ({ ...key, alg: "Ed25519", use: "sig" })) }),
  );
  return api;
}
