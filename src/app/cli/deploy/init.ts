import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { samplePolicy } from "../dev/sample-policy.ts";
import { PACKAGE_ROOT, readText, WORKER_ENTRY } from "../files.ts";
import { show } from "../output.ts";

const PRIVATE = [".countersign/", ".dev.vars", ".wrangler/", "node_modules/"];

/** The package's own configuration, under a new name and pointing back into the package. */
function wranglerConfig(name: string): string {
  const path = (to: string): string => JSON.stringify(relative(".", to).replaceAll("\\", "/"));
  return readText(join(PACKAGE_ROOT, "wrangler.toml"))
    .replaceAll('"countersign"', JSON.stringify(name))
    .replace(/^main = .*/m, () => `main = ${path(WORKER_ENTRY)}`)
    .replace(/^migrations_dir = .*/m, () => `migrations_dir = ${path(join(PACKAGE_ROOT, "migrations"))}`);
}

function ignorePrivateFiles(): void {
  const text = existsSync(".gitignore") ? readText(".gitignore") : "";
  const missing = PRIVATE.filter((pattern) => !text.split(/\r?\n/).includes(pattern));
  if (missing.length > 0)
    appendFileSync(".gitignore", `${/[^\n]$/.test(text) ? "\n" : ""}${missing.join("\n")}\n`);
}

/** Never overwrites a file. */
export function init({ name }: { name: string }): void {
  const files = {
    "policy.yaml": `# Replace this sample with your own services and rules.\n${samplePolicy(name, "https://api.pay.example")}`,
    ".dev.vars":
      "# The upstreams' real credentials, for `countersign dev`. No agent gets them.\n# UPSTREAM_PAY=\n",
    "wrangler.toml": wranglerConfig(name),
  };
  const kept = Object.keys(files).filter(existsSync);
  const written = Object.entries(files).filter(([path]) => !kept.includes(path));
  ignorePrivateFiles();
  for (const [path, text] of written)
    writeFileSync(path, text, { flag: "wx", mode: path === ".dev.vars" ? 0o600 : 0o644 });
  show({ written: written.map(([path]) => path), kept }, () =>
    [
      ...Object.keys(files).map((path) => `${kept.includes(path) ? "Kept your" : "Wrote"} ${path}`),
      "",
      "Try the sample:     npx countersign dev --dir .countersign/sample",
      "Run your policy:    npx countersign dev --policy policy.yaml",
      "Go to Cloudflare:   npx wrangler login && npx countersign deploy",
    ].join("\n"),
  );
}
