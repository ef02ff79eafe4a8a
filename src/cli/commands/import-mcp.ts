import type { Command } from "commander";

export function addImportMcp(_importCommand: Command): void {}
