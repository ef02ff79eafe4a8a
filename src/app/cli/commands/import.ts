import type { Command } from "commander";
import { addImportMcp } from "./import-mcp.ts";
import { addImportOpenApi } from "./import-openapi.ts";

export function addImportCommands(program: Command): void {
  const command = program.command("import").description("draft an upstream for the policy");
  addImportOpenApi(command);
  addImportMcp(command);
}
