import { on } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { build } from "esbuild";
import { MUTATIONS, planted } from "./mutations.ts";

const SOURCE = join(import.meta.dirname, "../../src");

/** One bundle holds all the mutations, so that one thread can try them in turn. */
async function bundle(outfile, mutations) {
  const missing = new Set(mutations);
  function plant({ path }) {
    if (!path.startsWith(SOURCE)) return undefined;
    let contents = readFileSync(path, "utf8");
    for (const name of mutations) {
      const mutated = planted(contents, name);
      if (mutated !== contents) missing.delete(name);
      contents = mutated;
    }
    return { contents, loader: "ts" };
  }
  function setup({ onLoad, onResolve }) {
    onResolve({ filter: /^cloudflare:/ }, ({ path }) => ({ path, namespace: "absent" }));
    onLoad({ filter: /./, namespace: "absent" }, () => ({ contents: "module.exports = {}" }));
    if (mutations.length > 0) onLoad({ filter: /\.ts$/ }, plant);
  }
  await build({
    entryPoints: [join(import.meta.dirname, "thread.ts")],
    outfile,
    bundle: true,
    format: "esm",
    external: ["node:*"],
    plugins: [{ name: "simulation", setup }],
  });
  if (missing.size > 0)
    throw new Error(`The source no longer has what these mutations change: ${[...missing]}.`);
}

/** Runs each list of trials in a thread of its own, and gives a report for each trial. */
async function runTrials(byThread, { verbose, onProgress }) {
  const dir = mkdtempSync(join(tmpdir(), "countersign-simulation-"));
  try {
    const outfile = join(dir, "thread.mjs");
    await bundle(
      outfile,
      byThread.flat().flatMap(({ mutation }) => mutation ?? []),
    );
    const latest = byThread.map(() => []);
    await Promise.all(
      byThread.map(async (trials, thread) => {
        const worker = new Worker(outfile, { workerData: { trials, verbose }, execArgv: ["--no-warnings"] });
        for await (const [{ reports, isDone }] of on(worker, "message")) {
          latest[thread] = reports;
          if (isDone) return;
          onProgress?.(summed(latest.flat()));
        }
      }),
    );
    return latest.flat();
  } finally {
    rmSync(dir, { recursive: true });
  }
}

function summed(reports) {
  const counts = {};
  for (const [name, count] of reports.flatMap((report) => Object.entries(report.counts)).sort())
    counts[name] = (counts[name] ?? 0) + count;
  return { counts, failures: reports.flatMap(({ failures }) => failures) };
}

/**
 * Runs the seeds from `first` on. Gives what happened in them, and each broken promise with its seed.
 * `onProgress` gets the same for the seeds run so far.
 */
export async function simulate({ first = 1, seeds, threads = 1, scenario, ...options }) {
  const share = Math.ceil(seeds / threads);
  const byThread = Array.from({ length: threads }, (_, thread) => [
    { first: first + thread * share, last: first + Math.min((thread + 1) * share, seeds) - 1, scenario },
  ]);
  return summed(await runTrials(byThread, options));
}

/** Runs seeds under each mutation until its promise breaks. Gives, by name, the seed and the problem, or null. */
export async function tryMutations(names, { first = 1, seeds, verbose }) {
  const trials = names.map((mutation) => {
    const { breaks, scenario } = MUTATIONS[mutation];
    return { first, last: first + seeds - 1, mutation, breaks, scenario };
  });
  const reports = await runTrials([trials], { verbose });
  const caught = ({ breaks }, at) =>
    reports[at].failures.find(({ problem }) => problem.startsWith(`${breaks}:`));
  return Object.fromEntries(trials.map((trial, at) => [trial.mutation, caught(trial, at) ?? null]));
}
