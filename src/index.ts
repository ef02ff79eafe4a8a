import { Hono } from "hono";
import { api } from "./app/api/app.ts";
import { consoleApp } from "./app/console/app.ts";
import { faultRefusal, requestContextOf } from "./kernel/context.ts";
import { refuse } from "./kernel/model/refusal.ts";
import { refusalReply } from "./kernel/protocols/http/refusal-reply.ts";
import { proxy } from "./kernel/proxy.ts";
import type { Env } from "./kernel/runtime/env.ts";

export { Control, Shard } from "./durable-objects.ts";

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
      : proxy(requestContextOf(request, env, context), request),
} satisfies ExportedHandler<Env>;
