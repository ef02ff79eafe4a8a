import { startSharedBudget } from "../../src/kernel/budgets/shared-budget.ts";
import { startControl } from "../../src/kernel/control/control.ts";
import { startShard } from "../../src/kernel/shard/shard.ts";
import { driftingClock } from "./scheduler.ts";

const LOST = new Error("The connection was lost.");

function startObject(host, name) {
  if (name === "control") return startControl(host);
  return name === "budget" ? startSharedBudget(host) : startShard(host, Number(name.split("-")[1]));
}

/**
 * The real Control, shards and shared budget on simulated machines and a simulated network.
 * `odds` has the chances of `delay`, `loss`, `repeat` and `crash`.
 * `runJob` is a Worker that a shard starts for a run on approval.
 */
export function createCluster({ scheduler, platform, storages, odds, counts, runJob }) {
  const touched = new Set();
  /** Links that are cut, as "from>to". */
  const cut = new Set();

  function happens(fault) {
    const does = scheduler.chance(odds[fault]);
    if (does) counts[fault] = (counts[fault] ?? 0) + 1;
    return does;
  }
  const latency = () => (happens("delay") ? scheduler.between(100, 7000) : scheduler.between(1, 30));

  /** `sender.emit` holds a message at its output gate, and `sender.receive` drops one for a dead process. */
  function stubsFrom(from, sender) {
    const stub = (to) => ({
      ask(name, input, epoch, carried) {
        const message = structuredClone({ name, input, epoch, carried });
        const { promise, resolve, reject } = Promise.withResolvers();
        const fail = (error) => scheduler.after(latency(), () => sender.receive(() => reject(error)));
        const answer = (value) =>
          happens("loss")
            ? fail(LOST)
            : scheduler.after(latency(), () => sender.receive(() => resolve(value)));
        sender.emit(() => {
          if (cut.has(`${from}>${to}`) || happens("loss")) return fail(LOST);
          scheduler.after(latency(), () => machines[to].deliver(message, { answer, fail }));
          if (!happens("repeat")) return;
          scheduler.after(scheduler.between(1, 3000), () =>
            machines[to].deliver(structuredClone(message), { answer() {}, fail() {} }),
          );
        });
        return promise;
      },
    });
    return {
      control: () => stub("control"),
      shard: (number) => stub(`shard-${number}`),
      budget: () => stub("budget"),
    };
  }

  function createMachine(name, storage) {
    const clock = driftingClock(scheduler);
    const alarm = { cancel() {}, wanted: undefined };
    let process = null;

    function running() {
      touched.add(machine);
      if (process) return process;
      const own = { outbox: [], callers: new Set() };
      const receive = (work) => process === own && running() && work();
      process = own;
      const host = {
        ...platform,
        // Its own object, as on the platform: what a process remembers about it must die with the process.
        sql: { ...storage.sql },
        clock: {
          now: clock.now,
          after: (milliseconds, work) => clock.after(milliseconds, () => receive(work)),
        },
        stubs: stubsFrom(name, { emit: (send) => own.outbox.push(send), receive }),
        setAlarm(at) {
          alarm.wanted = at;
        },
        databaseSize: () => 0,
        async runInWorker(job) {
          own.outbox.push(() => happens("loss") || scheduler.after(latency(), () => runJob(job)));
        },
      };
      own.object = startObject(host, name);
      return own;
    }

    function arm(at) {
      alarm.cancel();
      if (at === null) return;
      alarm.cancel = clock.after(at - clock.now(), () => {
        // The platform runs an alarm again if the process dies in it.
        arm(clock.now() + 2000);
        running().object.alarm();
      });
    }

    const machine = {
      clock,
      deliver(message, caller) {
        const { object, outbox, callers } = running();
        callers.add(caller);
        const later = (send) => outbox.push(() => callers.delete(caller) && send());
        object.ask(message.name, message.input, message.epoch, message.carried).then(
          (value) => {
            const sent = structuredClone(value);
            later(() => caller.answer(sent));
          },
          (error) => later(() => caller.fail(error)),
        );
      },
      restart() {
        for (const caller of process?.callers ?? []) caller.fail(LOST);
        process = null;
      },
      /** The output gate: nothing leaves until the tick's writes are durable. A crash comes before or after that. */
      endTick() {
        const crashes = happens("crash");
        const isDurable = !crashes || scheduler.chance(0.5);
        storage.endTick(isDurable);
        if (isDurable && alarm.wanted !== undefined) arm(alarm.wanted);
        alarm.wanted = undefined;
        if (crashes) machine.restart();
        else for (const send of process.outbox.splice(0)) send();
      },
    };
    return machine;
  }

  const machines = Object.fromEntries(
    Object.entries(storages).map(([name, storage]) => [name, createMachine(name, storage)]),
  );
  return {
    machines,
    cut,
    happens,
    stubsFrom,
    endOfTick() {
      for (const machine of touched) machine.endTick();
      touched.clear();
    },
  };
}
