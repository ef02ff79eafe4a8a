import type { Command } from "commander";
import type { OpenApiDraftOptions } from "../openapi/draft.ts";
import { collect } from "../options.ts";
import { plain, show } from "../output.ts";

export function addImportOpenApi(importCommand: Command): void {
  importCommand
    .command("openapi <file>")
    .description("draft an upstream from an OpenAPI 3 or Swagger 2 description in JSON or YAML")
    .option("--name <name>", "the upstream's name", "api")
    .option("--gateway <name>", "the gateway's name in the draft", "countersign")
    .option("--url <url>", "the service's URL, in place of the document's first server")
    .option("--secret <name>", "the UPSTREAM_* secret that will hold its credential")
    .option("--tag <tag>", "import only the operations with this tag; may be repeated", collect)
    .option(
      "--root <folder>",
      "read the files that it refers to anywhere in this folder, not only in its own",
    )
    .option("--tools", "describe the operations as tools, for the one MCP endpoint")
    .action(async (file: string, options: OpenApiDraftOptions) => {
      const { draftFromOpenApi } = await import("../openapi/draft.ts");
      const draft = draftFromOpenApi(file, options);
      for (const note of draft.notes) console.error(plain(note));
      show(draft, () => draft.policy.trimEnd());
    });
}
