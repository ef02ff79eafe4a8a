// The test Worker, with a hatch at /__r2 that makes R2 fail for a shard, or crashes the shard around a request to R2.
import worker, { Control as TestControl, Shard as TestShard } from "../../../support/test-worker.ts";

/** `{down}`, `{garbles}`, or `{crash: "put ledger/", when: "before" | "after"}`. R2 is down once it has crashed. */
let trouble = {};

/** As under a bucket lock on this prefix. */
let locked = null;

function lockable(bucket) {
  const passed = ["get", "delete", "list"].map((method) => [method, bucket[method].bind(bucket)]);
  async function put(key, ...rest) {
    if (locked && key.startsWith(locked) && (await bucket.head(key)))
      throw new Error("put: The object is locked by the bucket policy. (10069)");
    return bucket.put(key, ...rest);
  }
  return { ...Object.fromEntries(passed), put };
}

function troubled(bucket, ctx) {
  const wrap =
    (method) =>
    async (key, ...rest) => {
      const crashIf = (when) => {
        if (trouble.when !== when || !`${method} ${key}`.startsWith(trouble.crash)) return;
        trouble = { down: true, crashed: true };
        ctx.abort("Injected: the shard crashed.");
      };
      if (trouble.down) throw new Error("Injected: R2 is down.");
      crashIf("before");
      const values = method === "put" && key.startsWith(trouble.garbles) ? [rest[0].slice(1)] : rest;
      const result = await bucket[method](key, ...values);
      crashIf("after");
      return result;
    };
  return Object.fromEntries(["get", "put", "delete", "list"].map((method) => [method, wrap(method)]));
}

export class Shard extends TestShard {
  constructor(ctx, env) {
    super(ctx, { ...env, BUCKET: troubled(lockable(env.BUCKET), ctx) });
  }
}

export class Control extends TestControl {
  constructor(ctx, env) {
    super(ctx, { ...env, BUCKET: lockable(env.BUCKET) });
  }
}

const commands = {
  lock(_env, prefix) {
    locked = prefix;
  },
  trouble(_env, next) {
    const was = trouble;
    trouble = next;
    return was;
  },
  async objects({ BUCKET }, prefix) {
    const { objects } = await BUCKET.list({ prefix });
    return Object.fromEntries(
      await Promise.all(objects.map(async ({ key }) => [key, await (await BUCKET.get(key)).text()])),
    );
  },
  askControl: ({ CONTROL }, name, input) => CONTROL.getByName("control").ask(name, input),
  put: async ({ BUCKET }, key, text) => void (await BUCKET.put(key, text)),
  delete: ({ BUCKET }, key) => BUCKET.delete(key),
};

export default {
  ...worker,
  async fetch(request, env, context) {
    if (!request.url.endsWith("/__r2")) return worker.fetch(request, env, context);
    const [name, ...args] = await request.json();
    return Response.json((await commands[name](env, ...args)) ?? null);
  },
};
