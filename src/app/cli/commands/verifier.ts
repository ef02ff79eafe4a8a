import { type Command, Option } from "commander";
import { type Dimension, undeclaredDimensions } from "../../../kernel/model/independence.ts";
import { DIMENSIONS, type Dimensions } from "../../../kernel/model/principal.ts";
import { connect } from "../client.ts";
import { collect, commaSeparated } from "../options.ts";
import { show } from "../output.ts";
import { registerVerifier } from "../verifier-file.ts";

const MEANINGS: Record<Dimension, string> = {
  model: "the model that judges",
  provider: "who serves that model",
  prompt: "its prompt's name or hash",
  retrieval_sources: "what it looks things up in",
  tools: "what it runs",
  operator: "the team that runs it",
};

export function keyFileOption(): Option {
  return new Option("--key-file <file>", "the verifier's own keys")
    .env("COUNTERSIGN_KEY_FILE")
    .makeOptionMandatory();
}

export function addVerifierCommands(program: Command): void {
  const add = program
    .command("verifier")
    .description("register and run automated reviewers, monitors and verifiers")
    .command("add <id>")
    .description("register a verifier, and write its keys to a new file")
    .addOption(keyFileOption())
    .option("--role <role>", "a role; repeat it, or list several with commas", collect)
    .addHelpText("after", '\nA dimension takes several values in the same way, or "none".');
  const options = DIMENSIONS.map((dimension) => ({
    dimension,
    option: new Option(`--${dimension.replace("_", "-")} <name>`, MEANINGS[dimension]).argParser(collect),
  }));
  for (const { option } of options) add.addOption(option);

  add.action(async (id: string, { keyFile, role = [] }: { keyFile: string; role?: string[] }) => {
    const dimensions: Dimensions = {};
    for (const { dimension, option } of options) {
      const given: string[] | undefined = add.getOptionValue(option.attributeName());
      if (given) dimensions[dimension] = commaSeparated(given);
    }
    const roles = commaSeparated(role);
    const registered = await registerVerifier(connect(), { id, roles, dimensions }, keyFile);
    const undeclared = undeclaredDimensions(dimensions);
    const warning = `\nIt never counts as independent, since it does not declare: ${undeclared.join(", ")}.`;
    show(
      { ...registered, key_file: keyFile, undeclared },
      () => `${id} is registered, and its keys are in ${keyFile}.${undeclared.length > 0 ? warning : ""}`,
    );
  });
}
