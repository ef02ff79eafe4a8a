import { createApi } from "../../src/app/api/app.ts";
import { generateSecrets, mintAdminKey } from "../../src/app/cli/secrets.ts";
import * as listed from "../../src/app/features.ts";
import { runOnApproval } from "../../src/kernel/actions/run-on-approval.ts";
import { requestContextOf } from "../../src/kernel/context.ts";
import { createIsolate } from "../../src/kernel/isolate.ts";
import { PolicyCache } from "../../src/kernel/model/policy/cache.ts";
import { createSigner, generateSigningKey } from "../../src/kernel/model/token/signing.ts";
import { proxy } from "../../src/kernel/proxy.ts";
import { readKeyring } from "../../src/kernel/runtime/keyring.ts";
import { createCluster } from "./cluster.ts";
import { AGENTS, policy } from "./policy.ts";
import { createScheduler, driftingClock } from "./scheduler.ts";
import { createStorage } from "./storage.ts";

export const ORIGIN = "https://gate.example";
export const CALM = { delay: 0, loss: 0, repeat: 0, crash: 0, workerCrash: 0, upstream: 0 };
export const reviewerSigner = createSigner(generateSigningKey());

const secrets = generateSecrets();
const { key: adminKey, ADMIN_KEY_HASH } = mintAdminKey(secrets.MAC_KEY);
// D1 and R2 are down throughout: no promise may depend on them.
const DOWN = new Error("It is down.");
const down = new Proxy(
  {},
  {
    get: () => () => {
      throw DOWN;
    },
  },
);
const env = { GATEWAY: "acme", SHARDS: "2", ...secrets, ADMIN_KEY_HASH, DB: down, BUCKET: down };
export const keyring = readKeyring(env);
export const storages = Object.fromEntries(
  ["control", "shard-0", "shard-1", "budget"].map((name) => [name, createStorage()]),
);
const features = Object.values(listed);
const policies = new PolicyCache(features.flatMap(({ policyKeys }) => policyKeys ?? []));
const apiRouter = createApi(features);
const keys = { admin: adminKey };

/** What a client has when the Worker dies under its request. */
const NO_ANSWER = { status: 0, headers: new Headers(), text: "", json: null };

async function answerOf(response) {
  const { status, headers } = response;
  const text = await response.text();
  return {
    status,
    headers,
    text,
    json: headers.get("content-type") === "application/json" ? JSON.parse(text) : null,
    refusal: headers.get("countersign-refusal"),
    receiptId: headers.get("countersign-receipt"),
    actionId: headers.get("countersign-action"),
  };
}

/** Control, two shards, a shared budget and two Worker isolates, each isolate with its own cache. */
export function createWorld(scheduler, { odds, counts, withIndex }) {
  // With D1 down, the search index reads its whole backlog at every alarm, which takes a fifth of a run.
  const used = features.filter((feature) => withIndex || feature !== listed.activityFeature);
  const platform = { env, keyring: () => keyring, features: used, policies };
  const cluster = createCluster({ scheduler, platform, storages, odds, counts, runJob });
  const direct = { emit: (send) => send(), receive: (work) => work() };
  const isolates = [0, 1].map(() =>
    createIsolate({
      ...platform,
      clock: driftingClock(scheduler),
      stubs: cluster.stubsFrom("worker", direct),
    }),
  );

  let oauthRouter = null;

  function route(path, request, context) {
    if (path.startsWith("/proxy/")) return proxy(context, request);
    if (path.startsWith("/gate/v1/")) return apiRouter.fetch(request, context);
    // These routes count requests, which must not carry over to another run.
    oauthRouter ??= listed.oauthFeature.publicRoutes();
    return oauthRouter.fetch(request, context);
  }

  /** One invocation of a Worker, which may die at any moment, also after it has answered. */
  function invoke(request, onDeath) {
    let isDead = false;
    const unlessDead = (work) => isDead || work();
    if (cluster.happens("workerCrash"))
      scheduler.after(scheduler.between(0, scheduler.pick([80, 500])), () => {
        isDead = true;
        onDeath?.();
      });
    const isolate = scheduler.pick(isolates);
    const own = {
      stubs: cluster.stubsFrom("worker", { emit: unlessDead, receive: unlessDead }),
      clock: {
        now: isolate.clock.now,
        after: (milliseconds, work) => isolate.clock.after(milliseconds, () => unlessDead(work)),
      },
    };
    return requestContextOf({ ...isolate, ...own }, request, { waitUntil() {} });
  }

  function runJob(job) {
    runOnApproval(invoke(new Request(ORIGIN, { method: "POST" })), job).catch(() => {});
  }

  /** Sends a request as a client would. `who` is a principal's id, or any bearer token. */
  function send(who, method, path, body, headers = {}) {
    const request = new Request(ORIGIN + path, {
      method,
      body,
      headers: {
        authorization: `Bearer ${keys[who] ?? who}`,
        ...(body && { "content-type": "application/json", "content-length": Buffer.byteLength(body) }),
        ...headers,
      },
    });
    return new Promise((resolve, reject) => {
      const context = invoke(request, () => resolve(NO_ANSWER));
      Promise.resolve(route(path, request, context))
        .then(answerOf)
        .then(resolve, reject);
    });
  }

  /** Runs the world until the work is done, and gives its result. Null if it is not done by `deadline`. */
  async function run(work, deadline) {
    let done = null;
    scheduler.after(0, () => {
      const result = work().finally(() => {
        done = result;
      });
      result.catch(() => {});
    });
    await scheduler.run(() => done || scheduler.now > deadline, cluster.endOfTick);
    return done;
  }

  return { ...cluster, send, run };
}

const PRINCIPALS = [
  ...AGENTS.map((id) => ({ id, kind: "agent" })),
  { id: "approver", kind: "person", roles: ["approver"] },
  { id: "engineer", kind: "person", roles: ["engineer"] },
  {
    id: "reviewer",
    kind: "verifier",
    public_key: reviewerSigner.publicJwk,
    dimensions: { model: "m", provider: "p", prompt: "q", retrieval_sources: [], tools: [], operator: "o" },
  },
];

/** Makes the state that every run starts from. */
export async function prepare() {
  const scheduler = createScheduler(0);
  scheduler.now = -60_000;
  const world = createWorld(scheduler, { odds: CALM, counts: {}, withIndex: true });
  async function must(who, method, path, body) {
    const { status, text, json } = await world.send(who, method, `/gate/v1${path}`, body);
    if (status >= 300) throw new Error(`The simulation could not be prepared: ${text}`);
    return json;
  }
  await world.run(async () => {
    await must("admin", "PUT", "/policy", policy());
    for (const principal of PRINCIPALS)
      keys[principal.id] = (await must("admin", "POST", "/principals", JSON.stringify(principal))).key;
    for (const agent of AGENTS) await must(agent, "GET", "/actions");
    await scheduler.sleep(20_000);
  }, 0);
  // A shared budget makes its tables when it is first asked, which every run repeats.
  for (const storage of Object.values(storages)) storage.keep();
}
