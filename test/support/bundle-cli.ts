// Runs once before the tests. They start the command some hundred times, and finding its modules is half of each start.
import { rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { build } from "esbuild";
import { BUNDLED_CLI } from "./cli.ts";

const source = join(import.meta.dirname, "..", "..", "src", "app", "cli");

export async function setup() {
  rmSync(dirname(BUNDLED_CLI), { recursive: true, force: true });
  await build({
    entryPoints: [join(source, "main.ts")],
    outdir: dirname(BUNDLED_CLI),
    outExtension: { ".js": ".mjs" },
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    external: ["esbuild", "miniflare", "wrangler", "yaml"],
    // src/app/cli/files.ts finds the package and the Worker from its own place.
    define: {
      "import.meta.dirname": JSON.stringify(source),
      "import.meta.filename": JSON.stringify(join(source, "files.ts")),
    },
  });
}
