import { on } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { build } from "esbuild";

/** Safeguards that can be taken out of the real code, to show that the simulation notices. */
export const MUTATIONS = {
  "lease-wait": { file: /control.change\.ts$/, from: "await awaitShards(control)", to: "void 0" },
  "lease-expiry": { file: /shard.lease\.ts$/, from: "age < LEASE", to: "true" },
  "nonce-check": {
    file: /shard.grants\.ts$/,
    from: "isSpent(shard.sql, call.agent, claim, allowance.count)",
    to: "false",
  },
  "use-count": { file: /shard.counters\.ts$/, from: "uses >= action.count", to: "false" },
  "overdue-receipts": { file: /shard.settle\.ts$/, from: "2 * MINUTE", to: "1e6 * MINUTE" },
};

function plugin(mutation) {
  return {
    name: "simulation",
    setup({ onLoad, onResolve }) {
      onResolve({ filter: /^cloudflare:/ }, ({ path }) => ({ path, namespace: "absent" }));
      onLoad({ filter: /./, namespace: "absent" }, () => ({ contents: "module.exports = {}" }));
      if (!mutation) return;
      onLoad({ filter: mutation.file }, ({ path }) => {
        const source = readFileSync(path, "utf8");
        if (!source.includes(mutation.from)) throw new Error(`${path} no longer has "${mutation.from}".`);
        return { contents: source.replace(mutation.from, mutation.to), loader: "ts" };
      });
    },
  };
}

function summed(reports) {
  const counts = {};
  for (const [name, count] of reports.flatMap((report) => Object.entries(report.counts)))
    counts[name] = (counts[name] ?? 0) + count;
  return { counts, failures: reports.flatMap(({ failures }) => failures) };
}

/**
 * Runs the seeds from `first` on. Gives what happened in them, and each broken promise with its seed.
 * `onProgress` gets the same for the seeds run so far.
 */
export async function simulate({ first = 1, seeds, threads = 1, mutation, verbose = false, onProgress }) {
  const dir = mkdtempSync(join(tmpdir(), "countersign-simulation-"));
  try {
    const outfile = join(dir, "runs.mjs");
    const entryPoints = [join(import.meta.dirname, "runs.ts")];
    await build({
      entryPoints,
      outfile,
      bundle: true,
      format: "esm",
      external: ["node:*"],
      plugins: [plugin(MUTATIONS[mutation])],
    });
    const share = Math.ceil(seeds / threads);
    const reports = [];
    await Promise.all(
      Array.from({ length: threads }, async (_, thread) => {
        const range = {
          first: first + thread * share,
          last: first + Math.min((thread + 1) * share, seeds) - 1,
        };
        const workerData = { ...range, stopAtFirst: mutation !== undefined, verbose };
        const worker = new Worker(outfile, { workerData, execArgv: ["--no-warnings"] });
        for await (const [report] of on(worker, "message")) {
          reports[thread] = report;
          if (report.isDone) return;
          onProgress?.(summed(reports));
        }
      }),
    );
    return summed(reports);
  } finally {
    rmSync(dir, { recursive: true });
  }
}
