import { type BuildOptions, build } from "esbuild";
import { WORKER_ENTRY } from "../files.ts";

/** The options with which wrangler would build the Worker. */
export const WORKER_BUILD = {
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
} satisfies BuildOptions;

export async function bundleWorker(
  entry = WORKER_ENTRY,
  define: Record<string, string> = {},
): Promise<string> {
  const { outputFiles } = await build({ ...WORKER_BUILD, entryPoints: [entry], define });
  return outputFiles.map(({ text }) => text).join("");
}
