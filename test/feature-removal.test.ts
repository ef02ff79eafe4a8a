import { execFile } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";

const ROOT = join(import.meta.dirname, "..");

function copyWithout(feature, copy) {
  for (const name of ["src", "migrations", "package.json", "tsconfig.json"])
    cpSync(join(ROOT, name), join(copy, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"), "junction");
  rmSync(join(copy, "src", "features", feature), { recursive: true });
  const list = join(copy, "src", "app", "features.ts");
  const lines = readFileSync(list, "utf8").split("\n");
  const kept = lines.filter((line) => !line.includes(`/features/${feature}/`));
  expect(kept).toHaveLength(lines.length - 1);
  writeFileSync(list, kept.join("\n"));
}

/** What a program printed if it failed, and else nothing. */
function failureOf(cwd, ...args) {
  return new Promise((resolve) =>
    execFile(process.execPath, args, { cwd }, (error, stdout) =>
      resolve(error ? stdout + error.message : ""),
    ),
  );
}

test.for(readdirSync(join(ROOT, "src", "features")))(
  "without the feature %s, the product builds and its demo passes",
  { timeout: 300_000 },
  async (feature, { onTestFinished }) => {
    const copy = mkdtempSync(join(tmpdir(), "countersign-without-"));
    onTestFinished(() => rmSync(copy, { recursive: true, force: true }));
    copyWithout(feature, copy);
    expect(await failureOf(copy, "node_modules/typescript/bin/tsc")).toBe("");
    // The demo loads the copy's CLI, bundles its Worker, and runs calls through that on workerd.
    expect(await failureOf(copy, "src/app/cli/main.ts", "demo")).toBe("");
  },
);
