import type { Command } from "commander";

export function addEnrolCommands(_program: Command): void {}
