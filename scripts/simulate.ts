import { availableParallelism } from "node:os";
import { Command, Option } from "commander";
import { wholeNumber } from "../src/app/cli/options.ts";
import { MUTATIONS, simulate } from "../test/simulation/simulate.ts";

const options = new Command("npm run simulate --")
  .description("Checks the promises of SECURITY.md on the real state code, under simulated faults.")
  .option("--seeds <n>", "how many runs", wholeNumber(1, 1e9), 100_000)
  .option("--first <seed>", "the first run's seed", wholeNumber(1, 1e9), 1)
  .option("--threads <n>", "how many at once", wholeNumber(1, 256), availableParallelism())
  .addOption(new Option("--mutation <name>", "take this safeguard out").choices(Object.keys(MUTATIONS)))
  .option("--verbose", "print the gateway's log")
  .parse()
  .opts();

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
process.exitCode = failures.length === 0 ? 0 : 1;
