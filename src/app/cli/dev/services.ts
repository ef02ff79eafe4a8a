import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import type { V4WorkerOptions } from "miniflare";
import { errorMessage } from "../../../kernel/model/text.ts";
import { Failure, wrongUse } from "../failure.ts";
import { bundleWorker } from "./bundle.ts";
import { COMPATIBILITY_DATE, type RuntimeOptions } from "./runtime.ts";

const CONFIGS = ["wrangler.json", "wrangler.jsonc", "wrangler.toml"];

function configIn(folder: string): string {
  const path = CONFIGS.map((name) => join(folder, name)).find((one) => existsSync(one));
  if (!path) throw new Error(`it has no ${CONFIGS.join(" or ")}`);
  return path;
}

/** `path` is the Worker's module, its wrangler file, or the folder of that. */
async function workerAt(path: string, name: string): Promise<V4WorkerOptions> {
  const file = statSync(path).isDirectory() ? configIn(path) : path;
  const common = { name, modules: true, compatibilityDate: COMPATIBILITY_DATE };
  if (!/\.(toml|jsonc?)$/.test(file)) return { ...common, script: await bundleWorker(file) };
  const { unstable_getMiniflareWorkerOptions } = await import("wrangler");
  const { workerOptions, main, define } = unstable_getMiniflareWorkerOptions(file);
  if (!main) throw new Error(`${file} has no main`);
  // The rules are for modules beside the script, and a bundle has none.
  const { modulesRules: _, ...options } = workerOptions;
  return { ...common, ...options, name, script: await bundleWorker(main, define) };
}

/** The Workers that `--service BINDING=PATH` names, and the gateway's bindings to them. */
export async function serviceWorkers(flags: string[]): Promise<Pick<RuntimeOptions, "workers" | "bindings">> {
  const workers = new Map<string, V4WorkerOptions>();
  for (const flag of flags) {
    const [, binding, path] = /^(UPSTREAM_[A-Z0-9_]+)=(.+)$/.exec(flag) ?? [];
    if (!binding || !path) throw wrongUse("Write --service as UPSTREAM_NAME=PATH.");
    if (workers.has(binding)) throw wrongUse(`--service names ${binding} twice.`);
    const worker = await workerAt(path, binding).catch((error) => {
      throw new Failure(`The Worker at ${path} cannot be built: ${errorMessage(error)}`);
    });
    workers.set(binding, worker);
  }
  const serviceBindings = Object.fromEntries([...workers.keys()].map((name) => [name, name]));
  return { workers: [...workers.values()], bindings: { serviceBindings } };
}
