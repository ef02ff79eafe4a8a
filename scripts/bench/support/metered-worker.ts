// The Worker of the tests, counting what Cloudflare bills. Local workerd runs all its objects in one isolate.
import worker, { Control as TestControl, Shard as TestShard } from "../../../test/support/test-worker.ts";

const counts = { objectRequests: 0, objectRows: 0, indexRows: 0, bucketWrites: 0 };

function meter(owner, method, count) {
  const real = owner[method];
  owner[method] = function (...given) {
    const result = real.apply(this, given);
    count(result);
    return result;
  };
}

async function countIndexRows(results) {
  for (const { meta } of [await results.catch(() => [])].flat()) counts.indexRows += meta.rows_written;
}

let areBindingsMetered = false;

const metered = (Base) =>
  class extends Base {
    constructor(state, env) {
      super(state, env);
      // A statement that returns rows has written them all by its first.
      meter(state.storage.sql, "exec", ({ rowsWritten }) => (counts.objectRows += rowsWritten));
      meter(state.storage, "setAlarm", () => counts.objectRows++);
      if (areBindingsMetered) return;
      areBindingsMetered = true;
      meter(Object.getPrototypeOf(env.DB), "batch", countIndexRows);
      meter(Object.getPrototypeOf(env.DB.prepare("")), "run", countIndexRows);
      meter(Object.getPrototypeOf(env.BUCKET), "put", () => counts.bucketWrites++);
    }

    ask(...request) {
      counts.objectRequests++;
      return super.ask(...request);
    }

    alarm() {
      counts.objectRequests++;
      return super.alarm();
    }
  };

export class Control extends metered(TestControl) {}
export class Shard extends metered(TestShard) {}

export default {
  fetch: (request, ...rest) =>
    request.url.endsWith("/__counts") ? Response.json(counts) : worker.fetch(request, ...rest),
};
