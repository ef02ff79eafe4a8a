import { DurableObject } from "cloudflare:workers";
import { Hono } from "hono";
import { type App, createApi } from "./app/api/app.ts";
import { createConsole } from "./app/console/app.ts";
import * as listed from "./app/features.ts";
import { runOnApproval } from "./kernel/actions/run-on-approval.ts";
import { startSharedBudget } from "./kernel/budgets/shared-budget.ts";
import { faultRefusal, type RequestContext, requestContextOf } from "./kernel/context.ts";
import { startControl } from "./kernel/control/control.ts";
import type { Feature } from "./kernel/feature.ts";
import { createIsolate, type Isolate } from "./kernel/isolate.ts";
import { PolicyCache } from "./kernel/model/policy/cache.ts";
import { refuse } from "./kernel/model/refusal.ts";
import { refusalReply } from "./kernel/protocols/http/refusal-reply.ts";
import { proxy } from "./kernel/proxy.ts";
import type { Askable, Env } from "./kernel/runtime/env.ts";
import { durableHost, type Host, platformOf, type WorkerProps } from "./kernel/runtime/host.ts";
import { BUDGET_NAME_PREFIX, SHARD_NAME_PREFIX } from "./kernel/runtime/stubs.ts";
import type { ShardRequest } from "./kernel/shard/scope.ts";
import { startShard } from "./kernel/shard/shard.ts";

const features: Feature[] = Object.values(listed);
const policies = new PolicyCache(features.flatMap(({ policyKeys }) => policyKeys ?? []));

export class Control extends DurableObject<Env> {
  readonly #control = startControl(durableHost(this.ctx, platformOf(this.env, features, policies)));

  ask(name: string, input: unknown): Promise<unknown> {
    return this.#control.ask(name, input);
  }

  override alarm(): Promise<void> {
    return this.#control.alarm();
  }
}

function startObject(host: Host, name: string): Askable & { alarm(): Promise<void> } {
  return name.startsWith(BUDGET_NAME_PREFIX)
    ? startSharedBudget(host)
    : startShard(host, Number(name.slice(SHARD_NAME_PREFIX.length)));
}

export class Shard extends DurableObject<Env> {
  readonly #shard = startObject(
    durableHost(this.ctx, platformOf(this.env, features, policies)),
    this.ctx.id.name ?? "",
  );

  ask(name: string, input: unknown, epoch?: number, carried?: ShardRequest[]): Promise<unknown> {
    return this.#shard.ask(name, input, epoch, carried);
  }

  override alarm(): Promise<void> {
    return this.#shard.alarm();
  }
}

async function createRouter(): Promise<App> {
  return new Hono<{ Bindings: RequestContext }>()
    .route("/", createApi(features))
    .route("/gate/console", await createConsole(features))
    .notFound(() => refusalReply(refuse("not_found", "There is no such route. See /gate/openapi.json."), ""))
    .onError((error) => refusalReply(faultRefusal("route", error), ""));
}

/** Tested on the raw URL: a router would decode it first, and a proxied call is judged as it was sent. */
const OWN_PATH = /^https?:\/\/[^/]*\/(gate|\.well-known)([/?]|$)/;

let isolate: Isolate | undefined;
let router: App | undefined;

export default {
  async fetch(request, env, execution) {
    // An isolate can outlive a change of secrets, and then gets a new `env`.
    if (isolate?.env !== env) isolate = createIsolate(platformOf(env, features, policies));
    const context = requestContextOf(isolate, request, execution);
    const job = execution.props?.job;
    if (job) return runOnApproval(context, job).then(() => new Response(null, { status: 204 }));
    if (!OWN_PATH.test(request.url)) return proxy(context, request);
    router ??= await createRouter();
    return router.fetch(request, context);
  },
} satisfies ExportedHandler<Env, unknown, unknown, WorkerProps | undefined>;
