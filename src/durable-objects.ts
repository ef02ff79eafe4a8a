import { DurableObject } from "cloudflare:workers";
import { startControl } from "./kernel/control/control.ts";
import type { Env } from "./kernel/runtime/env.ts";
import { durableHost } from "./kernel/runtime/host.ts";
import { SHARD_NAME_PREFIX } from "./kernel/runtime/stubs.ts";
import { startShard } from "./kernel/shard/shard.ts";

export class Control extends DurableObject<Env> {
  readonly #control = startControl(durableHost(this.ctx, this.env));

  ask(name: string, input: unknown): Promise<unknown> {
    return this.#control.ask(name, input);
  }

  override alarm(): Promise<void> {
    return this.#control.alarm();
  }
}

export class Shard extends DurableObject<Env> {
  readonly #shard = startShard(
    durableHost(this.ctx, this.env),
    Number(this.ctx.id.name?.slice(SHARD_NAME_PREFIX.length)),
  );

  ask(name: string, input: unknown, epoch?: number): Promise<unknown> {
    return this.#shard.ask(name, input, epoch);
  }

  override alarm(): Promise<void> {
    return this.#shard.alarm();
  }
}
