import type { Command } from "commander";

export function addActivityCommands(_program: Command): void {}
