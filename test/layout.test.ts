import { globSync, readFileSync } from "node:fs";
import { join, posix } from "node:path";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { WORKER_BUILD } from "../src/app/cli/dev/bundle.ts";

const SOURCE = join(import.meta.dirname, "..", "src");

const files = globSync("**/*.{ts,tsx}", { cwd: SOURCE }).map((path) => ({
  file: path.replaceAll("\\", "/"),
  text: readFileSync(join(SOURCE, path), "utf8"),
}));

/** Imports of types count too, since the build needs them. A relative target is given from src/. */
const imports = files.flatMap(({ file, text }) =>
  [
    ...text.matchAll(
      /^(?:(?:import|export) [^;"]*? from|import|declare module) "([^"]+)"|\bimport\("([^"]+)"\)/gm,
    ),
  ].map(([, fixed, dynamic = fixed]) => {
    const isOwn = dynamic.startsWith(".");
    return { file, isOwn, target: isOwn ? posix.join(posix.dirname(file), dynamic) : dynamic };
  }),
);

const shown = (found) => found.map(({ file, target }) => `${file} -> ${target}`);
const ownImports = (from) => imports.filter(({ file, isOwn }) => isOwn && from.test(file));
const importsOutside = (from, allowed) =>
  shown(ownImports(from).filter(({ target }) => !allowed.test(target)));
const filesMatching = (from, pattern) =>
  files.filter(({ file, text }) => from.test(file) && pattern.test(text)).map(({ file }) => file);

const NODE_ONLY = /^(app\/cli\/|features\/[^/]+\/(cli\.ts$|commands\/))/;

test("every file is in one of the four parts, and its imports are found", () => {
  const paths = files.map(({ file }) => file);
  expect(paths.filter((file) => !/^(kernel|features\/[^/]+|app|client)\//.test(file))).toEqual(["index.ts"]);
  expect(imports.length).toBeGreaterThan(1000);
  expect(
    shown(ownImports(/./).filter(({ target }) => target.endsWith(".ts") && !paths.includes(target))),
  ).toEqual([]);
});

test("the kernel imports no feature, no shell and no client", () => {
  expect(importsOutside(/^kernel\//, /^kernel\//)).toEqual([]);
});

test("the kernel's model imports nothing else of the kernel, and does no I/O", () => {
  const model = /^kernel\/model\//;
  const impure = /^(cloudflare:|node:(?!crypto$|buffer$|zlib$))/;
  expect(importsOutside(model, model)).toEqual([]);
  expect(shown(imports.filter(({ file, target }) => model.test(file) && impure.test(target)))).toEqual([]);
  expect(filesMatching(model, /\bfetch\(|\bconsole\.\w+\(|\bprocess\.env\b/)).toEqual([]);
});

test("only app/features.ts imports features into the shells, and no feature imports that list", () => {
  expect(importsOutside(/^(index\.ts|app\/(?!features\.ts$))/, /^(?!features\/)/)).toEqual([]);
  expect(importsOutside(/^features\//, /^(?!app\/features\.ts$|index\.ts$)/)).toEqual([]);
});

test("features import each other without a cycle", () => {
  const featureOf = (path) => /^features\/([^/]+)/.exec(path)?.[1];
  let edges = ownImports(/^features\//).filter(
    ({ file, target }) => featureOf(target) && featureOf(target) !== featureOf(file),
  );
  // An import of a feature that imports no other is on no cycle. What is never dropped is on one, or leads to one.
  for (let before = -1; before !== edges.length; ) {
    before = edges.length;
    const importers = new Set(edges.map(({ file }) => featureOf(file)));
    edges = edges.filter(({ target }) => importers.has(featureOf(target)));
  }
  expect(shown(edges)).toEqual([]);
});

test("the client imports only the kernel's model", () => {
  expect(importsOutside(/^client\//, /^(client|kernel\/model)\//)).toEqual([]);
});

test("Node-only code stays out of the Worker's bundle", async () => {
  const { metafile } = await build({
    ...WORKER_BUILD,
    entryPoints: ["index.ts"],
    absWorkingDir: SOURCE,
    metafile: true,
  });
  const bundled = Object.keys(metafile.inputs);
  expect(bundled).toContain("kernel/pipeline.ts");
  expect(bundled.filter((file) => NODE_ONLY.test(file))).toEqual([]);
  const external = Object.values(metafile.outputs).flatMap((output) =>
    output.imports.map(({ path }) => path),
  );
  expect(external.filter((path) => !/^(cloudflare:|node:(crypto|buffer|zlib)$)/.test(path))).toEqual([]);
});

test("no two exports share a name", () => {
  // The client publishes its own `Action` and `Receipt`: the kernel's things, as they are sent.
  const internal = files.filter(({ file }) => file !== "client/types.ts");
  const declared = internal.flatMap(({ file, text }) =>
    [
      ...text.matchAll(
        /^export (?:declare |abstract |async )*(?:function\*?|const|let|class|interface|type) (\w+)/gm,
      ),
    ].map(([, name]) => ({ name, file })),
  );
  expect(declared.length).toBeGreaterThan(500);
  const shared = [...Map.groupBy(declared, ({ name }) => name)]
    .map(([name, places]) => [name, [...new Set(places.map(({ file }) => file))]])
    .filter(([, places]) => places.length > 1);
  expect(shared.map(([name, places]) => `${name}: ${places.join(", ")}`)).toEqual([]);
});

test("no module keeps state in a WeakMap or a WeakSet", () => {
  expect(filesMatching(/./, /^(?:export )?(?:const|let) [^=]+=\s*new Weak(?:Map|Set)\b/m)).toEqual([]);
});
