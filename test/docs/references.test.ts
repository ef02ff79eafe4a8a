import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { describe, expect, test } from "vitest";

const ROOT = join(import.meta.dirname, "..", "..");
const PAGES = globSync(["*.md", "{docs,src}/**/*.md"], { cwd: ROOT });
const read = (path) => readFileSync(join(ROOT, path), "utf8");
const prose = (page) => read(page).replace(/^```[\s\S]*?^```/gm, "");
const found = (text, pattern) => [...text.matchAll(pattern)].map(([, match]) => match);

/** As GitHub makes them. */
const anchors = (page) =>
  found(prose(page), /^#+ (.+)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );

const links = (page) =>
  found(prose(page).replace(/`[^`\n]*`/g, ""), /\]\(([^)\s]+)\)/g)
    .filter((link) => !/^\w+:/.test(link))
    .map((link) => {
      const [path, anchor] = link.split("#");
      return { link, anchor, file: path ? relative(ROOT, join(ROOT, dirname(page), path)) : page };
    });

describe.each(PAGES)("%s", (page) => {
  test("links to files and headings that exist", () => {
    const isBroken = ({ file, anchor }) =>
      !existsSync(join(ROOT, file)) || (anchor !== undefined && !anchors(file).includes(anchor));
    expect(links(page).filter(isBroken)).toEqual([]);
  });

  test("names paths that exist", () => {
    const pattern = /(?<=^|[\s`(])((?:src|test|scripts|examples|migrations|docs|bin|\.ci)\/[\w./*<>-]*)/gm;
    // A placeholder, such as NAME or <name>, stands for a path that the reader will make.
    const paths = found(read(page), pattern).map((path) => path.replace(/(<|\bNAME\b).*|\.$/, ""));
    expect(paths.filter((path) => globSync(path, { cwd: ROOT }).length === 0)).toEqual([]);
  });

  test("names npm scripts that exist", () => {
    const { scripts } = JSON.parse(read("package.json"));
    expect(found(read(page), /npm run ([\w:-]+)/g).filter((name) => !(name in scripts))).toEqual([]);
  });
});

test("the README links to every page of the docs", () => {
  const linked = links("README.md").map(({ file }) => file);
  expect(PAGES.filter((page) => page.startsWith("docs/") && !linked.includes(page))).toEqual([]);
});
