import { Directory } from "../state/directory.ts";
import type { Env } from "../state/env.ts";
import { type Clock, systemClock } from "../state/host.ts";
import { askControl, type Links, linksOf } from "../state/links.ts";
import { epochMark } from "../state/restores.ts";

/** One isolate's copy of Control's state. It may be stale: the shards are what notice. */
export class DirectoryCache {
  readonly #links: Links;
  #directory = Directory.EMPTY;

  constructor(links: Links) {
    this.#links = links;
  }

  get current(): Directory {
    return this.#directory;
  }

  async reload(): Promise<Directory> {
    const base = this.#directory;
    const request = { since: base.epoch };
    let update = await askControl(this.#links, "directory", request);
    if (update.epoch < base.epoch) {
      // Control is behind what it once told this isolate: it has been restored.
      await askControl(this.#links, "checkMark", epochMark(base.epoch));
      update = await askControl(this.#links, "directory", request);
    }
    const fresh = base.updated(update);
    if (this.#directory === base || fresh.epoch > this.#directory.epoch) this.#directory = fresh;
    return fresh;
  }
}

/** All that the gate takes from the isolate that it runs in. A simulation supplies its own. */
export interface Site {
  env: Env;
  links: Links;
  clock: Clock;
  cache: DirectoryCache;
}

const sites = new WeakMap<Env, Site>();

export function siteOf(env: Env): Site {
  let site = sites.get(env);
  if (!site) {
    const links = linksOf(env);
    site = { env, links, clock: systemClock, cache: new DirectoryCache(links) };
    sites.set(env, site);
  }
  return site;
}
