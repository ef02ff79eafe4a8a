// A pass-through with no checks: what the runtime alone costs.
import { DurableObject } from "cloudflare:workers";
import { Hono } from "hono";

// The local runtime binds these two.
export class Control extends DurableObject {}
export class Shard extends DurableObject {}

export default new Hono().all("/proxy/pay/*", ({ req, env }) =>
  fetch(env.UPSTREAM + req.path.slice("/proxy/pay".length), {
    method: req.method,
    headers: req.raw.headers,
    body: req.raw.body,
  }),
);
