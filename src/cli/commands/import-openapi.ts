import type { Command } from "commander";

export function addImportOpenApi(_importCommand: Command): void {}
