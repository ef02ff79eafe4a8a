import { Chores } from "../chores.ts";
import { Directory } from "../directory.ts";
import type { Askable } from "../env.ts";
import type { Host } from "../host.ts";
import { Ledger } from "../ledger/ledger.ts";
import { migrate } from "../sql.ts";
import { bootstrap } from "./bootstrap.ts";
import { controlChores, controlOperations, controlSchemas } from "./operations.ts";
import { readUpdate } from "./published.ts";
import type { ControlScope } from "./scope.ts";

/** Control on any host. */
export function startControl(host: Host): Askable & { alarm(): Promise<void> } {
  migrate(host.sql, controlSchemas);
  const chores = new Chores(host, controlChores);
  const operations = new Map<string, (control: ControlScope, input: never) => unknown>(
    Object.entries(controlOperations),
  );
  let directory = Directory.EMPTY.updated(readUpdate(host.sql, { since: 0 }));

  const control: ControlScope = {
    ...host,
    ledger: new Ledger(host),
    get directory() {
      return directory;
    },
    commit(work) {
      const result = host.sql.transaction(work);
      directory = directory.updated(readUpdate(host.sql, { since: directory.epoch }));
      chores.soon();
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
      if (!hasBeenAsked) chores.soon();
      hasBeenAsked = true;
      return operation(control, input as never);
    },
    alarm: () => chores.run(control),
  };
}
