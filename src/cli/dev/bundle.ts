import { join } from "node:path";
import { build } from "esbuild";
import { PACKAGE_ROOT } from "../files.ts";

/** The Worker as one module, built as wrangler would build it. */
export async function bundleWorker(entry = join(PACKAGE_ROOT, "src", "index.ts")): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    write: false,
    format: "esm",
    target: "es2024",
    platform: "browser",
    conditions: ["workerd", "worker"],
    external: ["cloudflare:*", "node:*"],
    jsx: "automatic",
    jsxImportSource: "hono/jsx",
    logLevel: "silent",
  });
  return outputFiles.map(({ text }) => text).join("");
}
