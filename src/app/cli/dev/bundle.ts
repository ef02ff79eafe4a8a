import { build } from "esbuild";
import { WORKER_ENTRY } from "../files.ts";

/** The Worker as one module, built as wrangler would build it. */
export async function bundleWorker(entry = WORKER_ENTRY): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    write: false,
    minify: true,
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
