import { generateSecrets, mintAdminKey } from "../../src/app/cli/secrets.ts";
import * as listed from "../../src/app/features.ts";
import { asCaller, confirmEpoch, faultRefusal } from "../../src/kernel/context.ts";
import { keyCredentials } from "../../src/kernel/identify.ts";
import { createIsolate } from "../../src/kernel/isolate.ts";
import { PolicyCache } from "../../src/kernel/model/policy/cache.ts";
import { createSigner, generateSigningKey } from "../../src/kernel/model/token/signing.ts";
import { readKeyring } from "../../src/kernel/runtime/keyring.ts";
import { MemoryReservation } from "../../src/kernel/runtime/memory.ts";
import { askControl, askShard } from "../../src/kernel/runtime/stubs.ts";
import { createCluster } from "./cluster.ts";
import { createScheduler, driftingClock } from "./scheduler.ts";
import { createStorage } from "./storage.ts";

export const AGENTS = ["a0", "a1", "a2"];
export const BUDGET = 6;
export const CALM = { delay: 0, loss: 0, repeat: 0, crash: 0 };
export const issuer = createSigner(generateSigningKey());

export const policy = (more = "") => `
gateway: acme
upstreams:
  pay:
    url: https://pay.example
    operations:
      refund: { match: POST /refunds, amount: body.amount }
issuers: [{ iss: outside, operations: [pay.refund], jwks: { keys: [${JSON.stringify(issuer.publicJwk)}] } }]
budgets: [{ id: calls, operations: [pay.refund], agents: [a2], calls: ${BUDGET}, per: 1h }]
rules:
  - { id: small, operations: [pay.refund], decision: ALLOW }
  - { id: large, operations: [pay.refund], when: amount > 100, decision: REQUIRE_APPROVAL, max_executions: 2 }
  ${more}`;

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
export const env = { GATEWAY: "acme", SHARDS: "2", ...secrets, ADMIN_KEY_HASH, DB: down, BUCKET: down };
export const storages = { control: createStorage(), "shard-0": createStorage(), "shard-1": createStorage() };
const keyring = readKeyring(env);
const features = Object.values(listed);
const policies = new PolicyCache(features.flatMap(({ policyKeys }) => policyKeys ?? []));
const platform = { env, keyring: () => keyring, features, policies };
const keys = { admin: adminKey };

/** Control, two shards and two Worker isolates, each isolate with its own cache. */
export function createWorld(scheduler, { odds, counts, observe }) {
  const cluster = createCluster({ scheduler, platform, storages, odds, counts, observe });
  const direct = { emit: (send) => send(), receive: (work) => work() };
  const isolates = [0, 1].map(() =>
    createIsolate({
      ...platform,
      clock: driftingClock(scheduler),
      stubs: cluster.stubsFrom("worker", direct),
    }),
  );
  let requests = 0;

  /** One request to a Worker, which may die at any message and then never answers. */
  function as(principal, work) {
    let isDead = false;
    function receive(next) {
      isDead ||= scheduler.chance(odds.crash);
      if (!isDead) next();
    }
    const isolate = scheduler.pick(isolates);
    const stubs = cluster.stubsFrom("worker", { ...direct, receive });
    const requestContext = {
      ...isolate,
      stubs,
      id: `req_${requests++}`,
      requestedAt: isolate.clock.now(),
      origin: "",
      signal: { aborted: false },
      memory: new MemoryReservation(),
      waitUntil() {},
    };
    const credentials = keyCredentials(isolate, new Headers({ authorization: `Bearer ${keys[principal]}` }));
    return asCaller(requestContext, credentials, async (context) => {
      if (context.caller.kind === "person") await confirmEpoch(context);
      return work(context);
    }).catch((error) => faultRefusal("simulation", error));
  }

  return { ...cluster, as, run: (until) => scheduler.run(until, cluster.endOfTick) };
}

/** Makes the state that every run starts from. */
export async function prepare() {
  const scheduler = createScheduler(0);
  scheduler.now = -60_000;
  const world = createWorld(scheduler, { odds: CALM, counts: {}, observe() {} });
  let isReady = false;
  void world.as("admin", async ({ stubs }) => {
    await askControl(stubs, "activatePolicy", { actor: null, input: { text: policy() } });
    const principals = [
      ...AGENTS.map((id) => ({ id, kind: "agent", roles: [] })),
      { id: "approver", kind: "person", roles: ["approver"] },
    ];
    for (const input of principals)
      keys[input.id] = (await askControl(stubs, "registerPrincipal", { actor: null, input })).result.key;
    const { epoch } = await askControl(stubs, "snapshot", { since: 0 });
    for (const shard of [0, 1]) await askShard(stubs, { shard, epoch }, "confirmEpoch", null);
    isReady = true;
  });
  await world.run(-30_000);
  if (!isReady) throw new Error("The simulation could not be prepared.");
  for (const storage of Object.values(storages)) storage.keep();
}
