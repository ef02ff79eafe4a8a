import { Ledger } from "../ledger/ledger.ts";
import { AlarmJobs } from "../runtime/alarm-jobs.ts";
import type { Askable } from "../runtime/env.ts";
import type { Host } from "../runtime/host.ts";
import { migrate } from "../runtime/sql.ts";
import { bootstrap } from "./bootstrap.ts";
import { controlJobs, controlOperations, controlSchemas } from "./operations.ts";
import { readUpdate } from "./published.ts";
import type { ControlScope } from "./scope.ts";
import { ControlSnapshot } from "./snapshot.ts";

/** Control on any host. */
export function startControl(host: Host): Askable & { alarm(): Promise<void> } {
  const parts = host.features.flatMap(({ control }) => control?.() ?? []);
  migrate(host.sql, [...controlSchemas, ...parts.flatMap(({ schemas = [] }) => schemas)]);
  const jobs = new AlarmJobs(host, controlJobs(parts));
  const operations = new Map<string, (control: ControlScope, input: never) => unknown>(
    [controlOperations, ...parts.map(({ operations = {} }) => operations)].flatMap(Object.entries),
  );
  let snapshot = new ControlSnapshot(host.policies).updated(readUpdate(host.sql, { since: 0 }));

  const control: ControlScope = {
    ...host,
    home: "control",
    parts,
    tokenQueues: new Map(),
    recentSnapshot: async () => snapshot,
    ledger: new Ledger(host),
    get snapshot() {
      return snapshot;
    },
    commit(work) {
      const result = host.sql.transaction(work);
      snapshot = snapshot.updated(readUpdate(host.sql, { since: snapshot.epoch }));
      jobs.soon();
      return result;
    },
  };
  bootstrap(control);
  let hasBeenAsked = false;

  return {
    async ask(name, input) {
      const operation = operations.get(name);
      if (!operation) throw new Error(`Control has no operation "${name}".`);
      // Each start has its anchor checked, also when nothing is written.
      if (!hasBeenAsked) jobs.soon();
      hasBeenAsked = true;
      return operation(control, input as never);
    },
    alarm: () => jobs.run(control),
  };
}
