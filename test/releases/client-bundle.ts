import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "esbuild";

export const CLIENTS = join(import.meta.dirname, "clients");

/** Keeps a release's client and middleware as one module. */
export async function writeClient(version, resolveDir) {
  const { outputFiles } = await build({
    stdin: { contents: 'export * from "./client.ts"; export * from "./middleware.ts";', resolveDir },
    bundle: true,
    minify: true,
    packages: "external",
    write: false,
    format: "esm",
    platform: "node",
  });
  writeFileSync(join(CLIENTS, `${version}.mjs.gz`), gzipSync(outputFiles[0].contents));
}
