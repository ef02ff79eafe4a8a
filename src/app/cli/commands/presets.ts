import { Argument, type Command } from "commander";
import type { JsonObject } from "../../../kernel/model/json/value.ts";
import { PRESETS } from "../../../kernel/model/policy/presets/index.ts";
import { operationsOf, type Preset } from "../../../kernel/model/policy/presets/preset.ts";
import { type Columns, show, table } from "../output.ts";

type OperationRow = JsonObject & { name: string; type: string };

function rowsOf(preset: Preset): OperationRow[] {
  return Object.entries(operationsOf(preset)).map(([name, operation]) => ({
    name,
    ...operation,
    type: String(operation.type ?? "read"),
  }));
}

const OPERATION_COLUMNS: Columns<OperationRow> = {
  OPERATION: ({ name }) => name,
  TYPE: ({ type }) => type,
  REQUEST: ({ match = "GraphQL", only }) => `${match}${only ? " (some)" : ""}`,
};

function showPreset(name: string, preset: Preset): void {
  const operations = rowsOf(preset);
  const patterns = preset.graphql?.types;
  show({ name, url: preset.url, operations, mutation_types: patterns }, () =>
    [
      table(operations, OPERATION_COLUMNS, ""),
      ...(operations.some(({ only }) => only)
        ? ["\n(some): those that its `only` picks out, which --json shows."]
        : []),
      ...(patterns ? ["\nOther mutations have the first type whose pattern matches, or else write:"] : []),
      ...Object.entries(patterns ?? {}).map(([type, names]) => `  ${type}: ${names.join(" ")}`),
    ].join("\n"),
  );
}

function listPresets(): void {
  const items = Object.entries(PRESETS).map(([name, preset]) => ({
    name,
    url: preset.url,
    operations: rowsOf(preset).length,
    types: [
      ...new Set([...rowsOf(preset).map(({ type }) => type), ...Object.keys(preset.graphql?.types ?? {})]),
    ],
  }));
  const columns: Columns<(typeof items)[number]> = {
    PRESET: ({ name }) => name,
    URL: ({ url }) => url,
    OPERATIONS: ({ operations }) => operations,
    TYPES: ({ types }) => types.join(", "),
  };
  show({ items }, () => table(items, columns, ""));
}

export function addPresetCommand(program: Command): void {
  program
    .command("presets")
    .description("list the presets, or one's operations with their types")
    .addArgument(new Argument("[name]", "a preset").choices(Object.keys(PRESETS)))
    .action((name = "") => {
      const preset = PRESETS[name];
      return preset ? showPreset(name, preset) : listPresets();
    });
}
