import type { Command } from "commander";

export function addPinCommands(_program: Command): void {}
