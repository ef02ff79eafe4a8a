import { availableParallelism } from "node:os";
import { Command, Option } from "commander";
import { wholeNumber } from "../src/app/cli/options.ts";
import { MUTATIONS } from "../test/simulation/mutations.ts";
import { simulate, tryMutations } from "../test/simulation/simulate.ts";

const MUTATION_NAMES = Object.keys(MUTATIONS);

const options = new Command("npm run simulate --")
  .description("Checks the promises of SECURITY.md on the real state code, under simulated faults.")
  .option("--seeds <n>", "how many runs", wholeNumber(1, 1e9), 200_000)
  .option("--first <seed>", "the first run's seed", wholeNumber(1, 1e9), 1)
  .option("--threads <n>", "how many at once", wholeNumber(1, 256), availableParallelism())
  .option("--scenario <name>", "run only this one of test/simulation/scenarios")
  .addOption(
    new Option("--mutation <name...>", "take these safeguards out, one at a time").choices([
      ...MUTATION_NAMES,
      "all",
    ]),
  )
  .option("--verbose", "print the gateway's log")
  .parse()
  .opts();

async function withMutations(names) {
  const caught = Object.entries(await tryMutations(names, options));
  for (const [name, failure] of caught)
    console.log(failure ? `${name}, seed ${failure.seed}: ${failure.problem}` : `${name}: not caught`);
  return caught.filter(([, failure]) => failure);
}

async function unchanged() {
  const { counts, failures } = await simulate({
    ...options,
    onProgress: (soFar) => {
      const first = soFar.failures[0] ? `, as in seed ${soFar.failures[0].seed}` : "";
      console.log(
        `${soFar.counts.seeds} of ${options.seeds} seeds: ${soFar.failures.length} broken promises${first}`,
      );
    },
  });
  console.table(counts);
  for (const { seed, problem } of failures.slice(0, 20)) console.log(`seed ${seed}: ${problem}`);
  console.log(failures.length === 0 ? "Every promise held." : `${failures.length} broken promises.`);
  return failures;
}

const { mutation } = options;
const failures = await (mutation
  ? withMutations(mutation.includes("all") ? MUTATION_NAMES : mutation)
  : unchanged());
process.exitCode = failures.length === 0 ? 0 : 1;
