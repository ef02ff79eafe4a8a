import { Hono } from "hono";
import { requestContextOf } from "../../kernel/context.ts";
import type { Env } from "../../kernel/runtime/env.ts";
import { keyringOf } from "../../kernel/runtime/keyring.ts";
import { endpoints } from "./endpoints/index.ts";
import { openApiDocument } from "./openapi.ts";
import { serve } from "./serve.ts";

export const api = new Hono<{ Bindings: Env }>();

for (const endpoint of endpoints) {
  const { method, path } = endpoint.route;
  api.on(method, `/gate/v1${path.replace(/\{(\w+)\}/g, ":$1")}`, ({ req, env, executionCtx }) =>
    serve(requestContextOf(req.raw, env, executionCtx), endpoint, req.raw, req.param()),
  );
}

let document: object | undefined;

api.get("/gate/openapi.json", () => {
  document ??= openApiDocument(endpoints.map(({ route }) => route));
  return Response.json(document);
});

// Reads no state, since anyone may ask. A missing secret shows here by name.
api.get("/gate/health", ({ env }) => Response.json({ status: "ok", kid: keyringOf(env).signer.kid }));

api.get("/.well-known/jwks.json", ({ env }) =>
  Response.json({ keys: keyringOf(env).published.map((key) => ({ ...key, alg: "Ed25519", use: "sig" })) }),
);
