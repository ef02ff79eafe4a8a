import type { PolicyKeys } from "./keys.ts";
import { loadPolicy } from "./load.ts";
import type { Policy } from "./policy.ts";

/** Compiles the active policy once for the Worker and the Durable Objects that share an isolate. */
export class PolicyCache {
  readonly keys: PolicyKeys[];
  #latest: Policy | undefined;

  constructor(keys: PolicyKeys[]) {
    this.keys = keys;
  }

  compiled({ hash, text }: { hash: string; text: string }): Policy {
    const policy =
      this.#latest?.hash === hash ? this.#latest : loadPolicy(text, this.keys, { isActive: true });
    if (Array.isArray(policy)) throw new Error(`The active policy does not load: ${policy[0]?.message}`);
    this.#latest = policy;
    return policy;
  }
}
