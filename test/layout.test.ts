import { globSync, readFileSync } from "node:fs";
import { dirname, join, normalize, sep } from "node:path";
import { expect, test } from "vitest";

const SOURCE = join(import.meta.dirname, "..", "src");
const BELOW_GATE = ["protocols", "adapters", "state", "core"];

/** What each folder may import, besides itself. */
const MAY_IMPORT = {
  core: [],
  state: ["core"],
  protocols: ["core"],
  adapters: ["state", "protocols", "core"],
  gate: BELOW_GATE,
  intake: ["gate", ...BELOW_GATE],
  api: ["intake", "gate", ...BELOW_GATE],
  console: ["intake", "gate", ...BELOW_GATE],
  sdk: ["core"],
  // Offline policy tests must read a request exactly as the gateway does.
  cli: ["protocols", "core"],
};

/** Imports that remain when the types are stripped. */
const imports = globSync("*/**/*.{ts,tsx}", { cwd: SOURCE }).flatMap((file) =>
  [
    ...readFileSync(join(SOURCE, file), "utf8").matchAll(
      /^(?:import|export) (?!type )[^;]*? from "([^"]+)";|\bimport\("([^"]+)"\)/gm,
    ),
  ].map(([, fixed, dynamic]) => ({ file, folder: file.split(sep)[0], target: fixed ?? dynamic })),
);

test("imports run one way", () => {
  expect(imports.length).toBeGreaterThan(500);
  const backwards = imports.filter(({ file, folder, target }) => {
    const to = normalize(join(dirname(file), target)).split(sep)[0];
    return target.startsWith(".") && to !== folder && !MAY_IMPORT[folder].includes(to);
  });
  expect(backwards).toEqual([]);
});

test("core has no I/O and nothing of the Workers runtime", () => {
  const impure = /^(cloudflare:|node:(?!crypto$|buffer$|zlib$))/;
  expect(imports.filter(({ folder, target }) => folder === "core" && impure.test(target))).toEqual([]);
});
