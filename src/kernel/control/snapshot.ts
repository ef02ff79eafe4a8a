import { covers, type Kill, type Reach, type Voiding } from "../model/kill.ts";
import type { PolicyCache } from "../model/policy/cache.ts";
import type { Policy } from "../model/policy/policy.ts";
import type { Principal } from "../model/principal.ts";

/** A small value that Control publishes to every Worker and shard, under the epoch's guarantee. */
export interface Setting<Value> {
  name: string;
  initial: Value;
}

export function setting<Value>(name: string, initial: Value): Setting<Value> {
  return { name, initial };
}

export interface ActivePolicy {
  /** 0 until an admin has activated one. */
  version: number;
  hash: string;
  text: string;
}

export const POLICY = setting<ActivePolicy>("policy", { version: 0, hash: "", text: "" });
export const ACTIVE_KILLS = setting<Kill[]>("kills", []);
export const VOIDINGS = setting<Voiding[]>("voidings", []);
/** How many shards have ever had a principal. */
export const SHARD_COUNT = setting("shards", 0);
/** The gateway's name when its first ledger began. A ledger keeps its name for good. */
export const LEDGER_PREFIX = setting("ledger_prefix", "");

/** What changed in Control after the epoch `since`; everything, when that is 0. */
export interface SnapshotUpdate {
  since: number;
  epoch: number;
  floor: number;
  principals: Principal[];
  settings: [string, unknown][];
}

/** Control's state at one epoch. It never changes: an update makes a new one. */
export class ControlSnapshot {
  readonly epoch: number;
  /** The last epoch that took something back. Deciding under an earlier one is stale; later ones only added. */
  readonly floor: number;
  /** A shard's copy leaves out the agents of other shards. */
  readonly principals: ReadonlyMap<string, Principal>;
  readonly #settings: ReadonlyMap<string, unknown>;
  readonly #policies: PolicyCache;
  #policy: Policy | undefined;

  /** With only `policies`, it is the empty snapshot from before epoch 1. */
  constructor(
    policies: PolicyCache,
    { epoch, floor } = { epoch: 0, floor: 0 },
    principals: ReadonlyMap<string, Principal> = new Map(),
    settings: ReadonlyMap<string, unknown> = new Map(),
  ) {
    this.#policies = policies;
    this.epoch = epoch;
    this.floor = floor;
    this.principals = principals;
    this.#settings = settings;
  }

  updated({ since, epoch, floor, principals, settings }: SnapshotUpdate): ControlSnapshot {
    if (since === epoch && epoch === this.epoch) return this;
    const base = since === 0 ? new ControlSnapshot(this.#policies) : this;
    const changed = principals.length > 0 ? new Map(base.principals) : null;
    for (const principal of principals) changed?.set(principal.id, principal);
    return new ControlSnapshot(
      this.#policies,
      { epoch, floor },
      changed ?? base.principals,
      new Map([...base.#settings, ...settings]),
    );
  }

  get<Value>({ name, initial }: Setting<Value>): Value {
    return (this.#settings.get(name) as Value | undefined) ?? initial;
  }

  /** Compiled on first use, so that a stored policy which no longer loads can still be replaced. */
  get policy(): Policy {
    this.#policy ??= this.#policies.compiled(this.get(POLICY));
    return this.#policy;
  }

  get shards(): number[] {
    return Array.from({ length: this.get(SHARD_COUNT) }, (_, number) => number);
  }

  killCovering(reach: Reach): Kill | undefined {
    return this.get(ACTIVE_KILLS).find((kill) => covers(kill, reach));
  }

  voidingsCovering(reach: Reach): Voiding[] {
    return this.get(VOIDINGS).filter((voiding) => covers(voiding, reach));
  }
}
