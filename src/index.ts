import { Hono } from "hono";
import { api } from "./api/app.ts";
import { consoleApp } from "./console/app.ts";
import { refuse } from "./core/refusal.ts";
import { proxy } from "./gate/proxy.ts";
import { arrive, faultRefusal } from "./gate/visit.ts";
import { refusalReply } from "./protocols/http/refusal-reply.ts";
import type { Env } from "./state/env.ts";

export { Control, Shard } from "./state/durable-objects.ts";

const own = new Hono<{ Bindings: Env }>()
  .route("/", api)
  .route("/gate/console", consoleApp)
  .notFound(() => refusalReply(refuse("not_found", "There is no such route. See /gate/openapi.json."), ""))
  .onError((error) => refusalReply(faultRefusal("route", error), ""));

/** Tested on the raw URL: a router would decode it first, and a proxied call is judged as it was sent. */
const OWN_PATH = /^https?:\/\/[^/]*\/(gate|\.well-known)([/?]|$)/;

export default {
  fetch: (request, env, context) =>
    OWN_PATH.test(request.url)
      ? own.fetch(request, env, context)
      : proxy(arrive(request, env, context), request),
} satisfies ExportedHandler<Env>;
