// The real Worker and Durable Objects, with a hatch at /__test for faults, time and storage.
// Local workerd runs them all in one isolate, so they share this module's variables.
import worker, { Control as RealControl, Shard as RealShard } from "../../src/index.ts";

const realNow = Date.now;
const realSetTimeout = setTimeout;
let shift = 0;
let faults = [];
let asked = [];
let rowsWritten = 0;
let retimed = [];
let timersStarted = 0;
Date.now = () => realNow() + shift;
globalThis.setTimeout = (work, delay, ...args) => {
  if (delay === retimed[0]) timersStarted++;
  return realSetTimeout(work, delay === retimed[0] ? retimed[1] : delay, ...args);
};

/** A fault's `error` has the members to put on what is thrown, such as `overloaded`. */
const injected = ({ error }, message) => Object.assign(new Error(message), error);

const withHatch = (Real) =>
  class extends Real {
    async ask(name, input, epoch, carried) {
      const object = this.ctx.id.name;
      // A shard's alarm jobs fetch the snapshot by the clock. Tests count only the Worker's fetches.
      const isAlarmJob = name === "snapshot" && input.shard !== undefined;
      if (!isAlarmJob && asked.length < 10_000) asked.push(`${object} ${name}`);
      for (const one of asked.length < 10_000 ? (carried ?? []) : [])
        if (one.name === "admit") asked.push(`${object} admit (carried)`);
      // Settlements then go by themselves, and meet the fault that is meant for them.
      if (
        name !== "settle" &&
        carried?.some((one) => one.name === "settle") &&
        faults.some((one) => one.operation === "settle" && one.times !== 0)
      )
        throw injected({}, "Injected: the request that carried settlements was lost.");
      const fault = faults.find(
        (one) => object.startsWith(one.object) && (one.operation ?? name) === name && one.times !== 0,
      );
      if (fault?.times) fault.times--;
      if (fault?.when === "before") throw injected(fault, "Injected: the request was lost.");
      // Delayed until the faults are set anew.
      while (fault?.when === "delayed" && faults.includes(fault)) await scheduler.wait(20);
      const answer = await super.ask(name, input, epoch, carried);
      if (fault?.when === "after") throw injected(fault, "Injected: the reply was lost.");
      return answer;
    }

    /** From now on, counts what SQLite reports for each statement: table and index rows, deletes too. */
    countWrites() {
      const { sql } = this.ctx.storage;
      const exec = sql.exec.bind(sql);
      sql.exec = (...statement) => {
        const cursor = exec(...statement);
        const rows = cursor.toArray();
        rowsWritten += cursor.rowsWritten;
        return { toArray: () => rows, rowsWritten: cursor.rowsWritten };
      };
    }

    runAlarm() {
      return this.alarm();
    }

    runSql(query, values) {
      return this.ctx.storage.sql.exec(query, ...values).toArray();
    }
  };

export class Control extends withHatch(RealControl) {}
export class Shard extends withHatch(RealShard) {}

const stub = (env, object) => (object === "control" ? env.CONTROL : env.SHARD).getByName(object);

const commands = {
  setFaults(_env, list) {
    faults = list;
  },
  advanceClock(_env, milliseconds) {
    shift += milliseconds;
  },
  /** Timers of exactly this length ring after another. */
  retime(_env, milliseconds, instead) {
    retimed = [milliseconds, instead];
    timersStarted = 0;
  },
  /** How many of those have been started since. */
  timersStarted: () => timersStarted,
  takeAsked() {
    const taken = asked;
    asked = [];
    return taken;
  },
  countWrites: (env, object) => stub(env, object).countWrites(),
  rowsWritten: () => rowsWritten,
  runAlarm: (env, object) => stub(env, object).runAlarm(),
  runSql: (env, object, query, ...values) => stub(env, object).runSql(query, values),
};

export default {
  ...worker,
  async fetch(request, env, context) {
    if (!request.url.endsWith("/__test")) return worker.fetch(request, env, context);
    const [name, ...args] = await request.json();
    // Timers ring in order, so the settlement of a call that has been answered is on its way first.
    if (["advanceClock", "runAlarm", "runSql"].includes(name)) await scheduler.wait(11);
    return Response.json((await commands[name](env, ...args)) ?? null);
  },
};
