import type { Command } from "commander";

/** The headings of `--help`. */
export const HELP_GROUPS = {
  run: "Run a gateway:",
  policy: "Write the policy:",
  access: "Register agents and people:",
  actions: "Ask for actions and decide on them:",
  incident: "Stop an agent and find what it did:",
  checks: "Check agents independently:",
};

/** One of the CLI's own commands, for adding a subcommand to it. */
export function commandNamed(program: Command, name: string): Command {
  const found = program.commands.find((command) => command.name() === name);
  if (!found) throw new Error(`There is no command "${name}".`);
  return found;
}

/** Adds a subcommand that release 0.1.0 had at the top level, where it still works but is not listed. */
export function addMovedCommand(
  program: Command,
  parent: string,
  usage: string,
  define: (command: Command) => Command,
): void {
  define(commandNamed(program, parent).command(usage));
  define(program.command(usage, { hidden: true }));
}
